/* SQL over events: SQLite, with the scan behind its tables. docs/queries.md has the dialect. */
#pragma once

#include "query/scan.h"

struct sql_request {
    struct scope scope;
    const char *text;
    int64_t limit, timeout_ms;
    struct arena memory;
};

/* The document must outlast the request. sql_request_clear() is needed even on failure. */
int sql_request_parse(struct sql_request *, json_t *document, struct error *);
void sql_request_clear(struct sql_request *);

/* Appends the answer. The scan must have been opened on request->scope. */
int sql_answer(const struct sql_request *, struct scan *, bool quote_integers, struct buffer *,
               struct error *);
