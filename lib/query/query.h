/* Aggregate queries. docs/queries.md describes the language. */
#pragma once

#include "base/output.h"
#include "query/measure.h"
#include "query/scan.h"

struct key {
    struct reference column;
    int64_t bucket_width; /* or 0 */
};

struct ordering {
    size_t column;
    bool is_descending;
};

/* The answer's columns are the keys, and then the measures. */
struct query {
    struct scope scope;
    ARRAY(const char *) names;
    ARRAY(struct key) keys;
    ARRAY(struct measure) measures;
    ARRAY(struct ordering) orderings;
    int64_t limit;
    struct arena memory;
};

/* The document must outlast the query. query_clear() is needed even on failure. */
int query_parse(struct query *, json_t *document, struct error *);
void query_clear(struct query *);

/* Writes the answer. The scan must have been opened on query->scope. */
int query_answer(struct query *, struct scan *, bool quote_integers, struct output *,
                 struct error *);
