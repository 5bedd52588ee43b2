/* The capture formats that Tracewell reads. */
#pragma once

#include "base/output.h"
#include "formats/capture.h"
#include "table/writer.h"

/* How much of a file's start is enough to recognise it. */
enum { FORMAT_PROBE_BYTES = 512 };

/* Takes the schema. */
typedef void schema_fn(void *context, struct schema *);

struct format {
    const char *name;
    bool (*recognises)(struct span start_of_file);
    bool (*claims)(const struct capture *); /* where formats share a container; or NULL */
    bool has_shares;                        /* it heeds capture->share */
    enum content live_header; /* the stream that marks a live trace as this format, or 0 */

    /*
     * Appends the events that follow summary["checkpoint"] and precede the watermark, flushes the
     * writer, and brings the summary up to date: "checkpoint", "loss" (which exists), "byte_order",
     * "word_size", "recorder", and where known "clock", "host", "wall_offset_ns",
     * and "watermark" if it is the decoder that knows how far a live trace is complete.
     */
    int (*decode)(const struct capture *, json_t *summary, struct table_writer *, struct error *);

    /* For a live trace: lists the types that it may have. It fails if those are not known yet. */
    int (*list_types)(const struct capture *, schema_fn *, void *context, struct error *);

    /* All events as text, in the manner of the tracer's own tool; or NULL. */
    int (*export_text)(const struct capture *, struct output *, struct error *);

    /* A live trace as the tracer's own kind of file. */
    int (*export_file)(const struct capture *, struct output *, struct error *);
};

/* The format of a file that starts with these bytes, or NULL. */
const struct format *format_of_file(struct span start);

/* The capture's format, or NULL with an error that says what the bytes are instead. */
const struct format *format_of_capture(const struct capture *, struct error *);

/* Copies a range of a stream to the output. */
int export_range(const struct stream *, uint64_t from, uint64_t to, struct output *,
                 struct error *);
