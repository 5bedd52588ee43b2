/* Asking a question of the events, and showing its answer of columns and rows. */
#pragma once

#include "client/remote/api.h"

/* Sets "traces" to what a TRACES operand stands for. */
void question_set_traces(json_t *question, const char *operand);

/* Adds --type, --where, --from, --to, --timeout and --limit. */
int question_add_flags(json_t *question, const struct arguments *, struct error *);

/* Warns of loss and skipped traces. Fails if no trace could be used. */
int answer_warn_of_gaps(const json_t *answer, struct error *);

/*
 * Takes the question, adds those flags, and posts it.
 * Prints a table, or the JSON with --json, and warns of loss and skipped traces.
 */
int answer_ask(struct api *, const char *path, json_t *question, struct error *);

/* Warns of each trace in an answer's "skipped". */
void notice_skipped(const json_t *skipped);
