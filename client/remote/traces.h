/* Finding the traces that an operand names, and waiting for one. */
#pragma once

#include "client/remote/api.h"

/* What a TRACE operand stands for, as a selector. The caller frees it. */
char *api_selector(const char *operand);

/* The traces that an operand selects, newest first, up to `limit`. The caller owns them. */
json_t *api_list_traces(struct api *, const char *operand, size_t limit, struct error *);

/* The id of the one trace that an operand selects, or 0. */
uint64_t api_find_trace(struct api *, const char *operand, struct error *);

/* The trace's object once it is ready or has failed. */
json_t *api_await_trace(struct api *, uint64_t id, struct error *);
