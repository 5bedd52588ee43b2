/* What the JSON of queries and of their answers has in common, whatever the language. */
#pragma once

#include "query/scan.h"

/* A member that is a string, or NULL if it is missing. */
int request_text(json_t *request, const char *key, const char **text, struct error *);

/* "traces", "type", "where", "from" and "to". The texts are the request's or the arena's. */
int request_scope(json_t *request, struct arena *, struct scope *, struct error *);

/* "limit", or INT64_MAX. */
int request_limit(json_t *request, int64_t *limit, struct error *);

/* All that comes before the first row, and all after the last. The latter takes the stats. */
void put_answer_start(struct buffer *, const char *const *columns, size_t count);
void put_answer_end(struct buffer *, const struct scan *, json_t *stats, bool quote_integers);
