/* Looks after table files: publishes new ones, merges small ones, and removes those not in use. */
#pragma once

#include "server/server.h"

/* It first removes the files that a crash left unpublished. */
struct janitor *janitor_new(struct server *);
void janitor_free(struct janitor *);

/* There may be work to do: at once, or after a pause in which more can gather. */
void janitor_wake(struct janitor *, bool at_once);

/* How the names of one job's files start. */
struct table_tag {
    uint64_t number;
    char text[17];
};

struct table_tag table_tag_new();

/*
 * Takes what a job_handler's on_end got, and ends the job's claims. If the job or publishing
 * failed, it removes the job's files.
 */
int janitor_publish(struct janitor *, const struct table_tag *, json_t *result,
                    const struct error *job_error, struct error *);

/* Has the table rebuilt from the journal, if a job's result says that one is damaged. */
void janitor_repair(struct janitor *, json_t *result);
