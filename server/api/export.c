/* GET /v1/traces/ID/export */
#include "server/api/call.h"

typedef int export_fn(const struct trace_view *, struct output *, struct error *);

/* An upload comes back whether or not it could be decoded. */
static int export_original(const struct trace_view *view, struct output *output, struct error *err)
{
    const struct capture *capture = &view->stored->capture;
    const struct stream *file = capture_find(capture, CONTENT_FILE);

    if (file && view->trace->is_closed)
        return export_range(file, 0, file->size, output, err);
    if (!trace_is_streamed(view->trace) && view_check_usable(view, err))
        return -1;
    const struct format *format = format_of_capture(capture, err);

    return format ? format->export_file(capture, output, err) : -1;
}

static int export_text(const struct trace_view *view, struct output *output, struct error *err)
{
    const struct capture *capture = &view->stored->capture;
    const struct format *format =
        view_check_usable(view, err) ? NULL : format_of_capture(capture, err);

    if (format && !format->export_text)
        return fail(err, E_INVALID,
                    "a %s trace has no text form: list its events, or export the original",
                    format->name);
    return format ? format->export_text(capture, output, err) : -1;
}

static const struct {
    const char *name, *content_type;
    export_fn *write;
} exports[] = {
    {"original", "application/octet-stream", export_original},
    {"text", "text/plain; charset=utf-8", export_text},
};

int export_trace(struct call *call, struct error *err)
{
    const char *name = call_parameter(call, "format");
    struct snapshot snapshot;
    size_t chosen = 0;

    while (name && strcmp(exports[chosen].name, name) != 0)
        if (++chosen == COUNT_OF(exports))
            return fail(err, E_INVALID, "unknown format \"%s\" (known: original, text)", name);
    int status = call_open_trace(call, SNAPSHOT_TAILS | SNAPSHOT_FRAMES, &snapshot, err);

    if (!status) {
        call->content_type = exports[chosen].content_type;
        call_report_loss(call, snapshot.views.items->loss);
        status = exports[chosen].write(snapshot.views.items, &call->output, err);
    }
    snapshot_close(&snapshot);
    return status;
}
