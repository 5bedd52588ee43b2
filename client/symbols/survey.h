/* Reads a perf capture for the code that it ran, and sends what this machine has of its symbols. */
#pragma once

#include "client/uplink/uplink.h"
#include "formats/capture.h"

struct survey;

/*
 * The stream has its first 16 bytes, and may grow. `written` is when the capture was last written,
 * or NULL if it is being recorded now. `kallsyms_path` is the recording kernel's, or NULL.
 */
struct survey *survey_new(const struct remote *, struct uplink *, const struct stream *,
                          const struct timespec *written, const char *kallsyms_path);

/*
 * Reads the records that are there, and queues the links to their symbols on the uplink. What it
 * cannot read, it leaves for the server to report.
 */
int survey_advance(struct survey *, struct error *);

/* It will not read the stream before this position again. */
uint64_t survey_position(const struct survey *);

/* Waits until the symbols are durable, and frees the survey. */
int survey_finish(struct survey *, struct error *);
