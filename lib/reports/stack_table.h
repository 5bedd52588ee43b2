/* Adds stacks to a profile, each distinct one once. */
#pragma once

#include "reports/profile.h"

/* Start with {profile}. */
struct stack_table {
    struct profile *profile;
    struct map spellings;     /* frames, by a hash of their JSON */
    struct map frames;        /* by the numbers of their name and module */
    struct map stacks;        /* by a hash of their frames and task */
    ARRAY(const void *) path; /* the stack that is being put together, innermost first */
    struct buffer scratch;
};

void stack_table_clear(struct stack_table *);

/* Adds the frames of an event's "stack" to the outer end of the path. Accepts NULL. */
void stack_table_push_json(struct stack_table *, const struct text *json);

/* Adds one frame in that way. The module may be NULL. */
void stack_table_push(struct stack_table *, const struct text *name, const struct text *module);

/* Adds to the stack that the path spells for a task, whose name may be NULL, and empties the path.
 */
void stack_table_add(struct stack_table *, const struct text *comm, uint64_t count,
                     uint64_t weight);
