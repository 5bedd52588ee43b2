/* Asking for a report, with its options given as flags. */
#pragma once

#include "client/remote/api.h"

// clang-format off
#define REPORT_FLAGS \
    SCOPE_FLAGS, \
    {"task", 0, "TID|GLOB", "only this task, or tasks with such names"}, \
    {"by", 0, "KEYS", "group by these: comm, tid, cpu, host, trace, labels.KEY..."}, \
    {"mode", 0, "MODE", "flame: on-cpu or off-cpu"}, \
    {"begin", 0, "GLOB", "span: the type of event that begins one"}, \
    {"end", 0, "GLOB", "span: the type that ends it"}, \
    {"key", 0, "COLUMNS", "span: what the two events share; default task.tid"}, \
    {"end-key", 0, "COLUMNS", "span: the same in the second event, if it differs"}, \
    {"begin-where", 0, "FILTER", "span: what the first event must pass"}, \
    {"end-where", 0, "FILTER", "span: what the second must pass"}, \
    {"name", 0, "COLUMN", "span: the first event's column that names it"}, \
    {"nest", 0, nullptr, "span: those of one key nest, as calls do"}
// clang-format on

/* Those that were given, as the members of a request. The caller owns it. */
json_t *report_question(const struct arguments *);

/* A name may be that of a flag or of a member: end-key or end_key. */
bool report_option_exists(const char *name);

/* Sets one that exists. A switch takes true, false or nothing. */
void report_question_set(json_t *question, const char *name, const char *value);

/* Appends the answer's text. `integers` is the parameter int64, or NULL. */
int report_fetch(struct api *, const char *name, const json_t *question, const char *integers,
                 struct buffer *answer, struct error *);

/* The caller owns the result. Tables may be large, so if they are not wanted they are cut off. */
json_t *report_parse(struct buffer *answer, bool wants_tables, struct error *);
