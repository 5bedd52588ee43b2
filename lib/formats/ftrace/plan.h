/* An event type compiled into columns and the flat list of steps that fills them from a payload. */
#pragma once

#include "formats/ftrace/kernel.h"
#include "table/schema.h"

struct plan;

/*
 * Adds to the schema the columns of the fields that a payload of `payload_size` bytes has, and
 * their names under "symbolic". The kernel and the type must outlast the plan.
 */
struct plan *plan_new(struct kernel *, const struct event_type *, size_t payload_size,
                      struct schema *);
void plan_free(struct plan *);

/* Whether a payload of this size has the same fields as the one that the plan was made for. */
bool plan_fits(const struct plan *, size_t payload_size);

/* Fills the plan's cells of a row. They point into `texts` or into the plan. */
void plan_run(struct plan *, struct span payload, uint64_t *row, struct text_pool *texts);
