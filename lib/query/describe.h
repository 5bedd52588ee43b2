/* The API's descriptions of a trace. The caller owns them. */
#pragma once

#include "query/snapshot.h"

json_t *describe_trace(const struct trace_view *);

/* Its event types that match a pattern, by name. The snapshot needs SNAPSHOT_TABLES. */
json_t *describe_types(const struct trace_view *, const char *pattern);

json_t *json_trace_id(uint64_t id);

/* An entry of "skipped", for a trace that is not usable. */
json_t *describe_skipped(const struct trace_view *);

/* Such as "uint[]". */
json_t *describe_kind(const struct column *);
