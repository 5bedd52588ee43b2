/* What a capture says of the kernel that it was recorded on: its event types and its symbols. */
#pragma once

#include "formats/ftrace/conversion.h"
#include "formats/ftrace/expression.h"

/* One conversion of a print format, with its arguments. Those that it does not take are NULL. */
struct piece {
    struct conversion conversion;
    const struct expression *width, *precision, *value;
};

/* ftrace's own events that their formats do not fully describe. */
enum event_role { ROLE_PLAIN, ROLE_STACK, ROLE_MARKER, ROLE_BPRINT };

struct event_type {
    const char *system, *name;
    struct span definition;
    enum event_role role;
    struct fields fields;
    struct field *all_fields; /* if some were left out: those that the members below point to */

    bool is_printable; /* false if the print format is beyond the evaluator */
    ARRAY(struct piece) pieces;

    const struct field *list, *length, *format; /* of a stack or a bprint, where they exist */

    /* Pairs of fields that tell a task's name. */
    struct {
        const struct field *tid, *name;
    } named_tasks[2];
    size_t named_task_count;

    void *user; /* for whoever reads the events */
};

struct kernel {
    enum byte_order order;
    size_t long_size;
    struct symbols symbols;
    const char *columns; /* as in a capture: types lack the fields that these do not mention */

    struct map formats; /* by id */
    struct map types;   /* by id, parsed on first use */
    struct arena memory;
};

/* Start with the first four members. The format must outlast the kernel. */
void kernel_add_format(struct kernel *, const char *system, struct span text);
void kernel_clear(struct kernel *);

/* An id that has no usable format gets a type with its payload as bytes. */
struct event_type *kernel_parse_type(struct kernel *, unsigned id);

static inline struct event_type *kernel_type(struct kernel *kernel, unsigned id)
{
    struct event_type *type = map_get(&kernel->types, id);

    return type ? type : kernel_parse_type(kernel, id);
}

static inline struct evaluation kernel_evaluation(const struct kernel *kernel, struct span payload)
{
    return (struct evaluation){payload, kernel->order, kernel->long_size};
}
