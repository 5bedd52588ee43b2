/* GET /v1/traces/ID/export and GET /v1/export */
#include "export/export.h"
#include "server/api/call.h"

enum { SKIPPED_HEADER_MAX_ENTRIES = 10 };

typedef int whole_export_fn(const struct trace_view *, struct output *, struct error *);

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
        view_check_usable(view, err) ? nullptr : format_of_capture(capture, err);

    if (format && !format->export_text)
        return fail(err, E_INVALID,
                    "a %s trace has no text form: list its events, or export the original",
                    format->name);
    return format ? format->export_text(capture, output, err) : -1;
}

#define BINARY "application/octet-stream"
#define TEXT "text/plain; charset=utf-8"
#define SCOPE "type where from to"
#define PROFILE_SCOPE SCOPE " task off_cpu"

enum source { FROM_FRAMES, FROM_EVENTS, FROM_PROFILE };

static const struct export_format {
    const char *name, *content_type, *parameters;
    enum source source; /* frames are of one trace */
    export_fn *write;
    whole_export_fn *write_whole; /* or else this, which needs no scan */
} formats[] = {
    {"original", BINARY, "", FROM_FRAMES, nullptr, export_original},
    {"text", TEXT, "", FROM_FRAMES, nullptr, export_text},
    {"dat", BINARY, SCOPE, FROM_FRAMES, export_cut},
    {"perfetto", BINARY, SCOPE, FROM_EVENTS, export_perfetto},
    {"pprof", BINARY, PROFILE_SCOPE, FROM_PROFILE, export_pprof},
    {"folded", TEXT, PROFILE_SCOPE, FROM_PROFILE, export_folded},
    {"svg", "image/svg+xml", PROFILE_SCOPE, FROM_PROFILE, export_flame_graph},
};

static const struct export_format *choose_format(const struct call *call, struct error *err)
{
    static const char *const optional[] = {"type", "where", "from", "to", "task", "off_cpu"};
    const char *name = call_parameter(call, "format");
    const struct export_format *format = formats;

    while (name && strcmp(format->name, name) != 0) {
        if (++format == formats + COUNT_OF(formats)) {
            error_set(err, E_INVALID,
                      "unknown format \"%s\" (known: original, text, dat, perfetto, pprof, folded, "
                      "svg)",
                      name);
            return nullptr;
        }
    }
    for (size_t i = 0; i < COUNT_OF(optional); i++) {
        if (call_parameter(call, optional[i]) && !strstr(format->parameters, optional[i])) {
            error_set(err, E_INVALID, "the format %s takes no %s: %s", format->name, optional[i],
                      format->write ? "that is for pprof, folded and svg"
                                    : "it is of a whole trace; dat is a cut of an ftrace one");
            return nullptr;
        }
    }
    return format;
}

static int check_single(const struct export_format *format, const struct snapshot *snapshot,
                        const char *selector, struct error *err)
{
    if (!snapshot->views.count)
        return fail(err, E_NOT_FOUND, "no trace matches \"%s\"", selector);
    if (snapshot->views.count > 1)
        return fail(err, E_INVALID, "the format %s is of one trace, and \"%s\" selects several",
                    format->name, selector);
    return 0;
}

static int send_whole(struct call *call, const struct export_format *format, const char *selector,
                      struct error *err)
{
    struct snapshot_request request = {selector, SNAPSHOT_TAILS | SNAPSHOT_FRAMES, .limit = 2};
    struct snapshot snapshot;
    bool failed = snapshot_open(&snapshot, call->store, request, err) ||
                  check_single(format, &snapshot, selector, err);

    if (!failed) {
        call_report_loss(call, snapshot.views.items->loss);
        failed = format->write_whole(snapshot.views.items, &call->output, err);
    }
    snapshot_close(&snapshot);
    return failed ? -1 : 0;
}

/* As with loss, one header holds the first entries and another counts all. */
static void report_skipped(struct call *call, const json_t *skipped)
{
    json_t *first = json_array();

    for (size_t i = 0; i < MIN(json_array_size(skipped), SKIPPED_HEADER_MAX_ENTRIES); i++)
        json_array_append(first, json_array_get(skipped, i));
    char *text = allocated(json_dumps(first, JSON_COMPACT | JSON_ENSURE_ASCII));

    if (json_array_size(skipped))
        json_object_update_new(call->headers,
                               json_pack("{ss so}", "Tracewell-Skipped", text,
                                         "Tracewell-Skipped-Entries",
                                         json_sprintf("%zu", json_array_size(skipped))));
    json_decref(first);
    free(text);
}

static int gather(struct call *call, const struct export_format *format, const char *selector,
                  struct export *export, struct error *err)
{
    struct scan *scan = export->scan;

    if (format->source == FROM_EVENTS)
        *(scan_has_one_clock(scan) ? &scan->needs_one_clock : &scan->needs_wall_clock) = true;
    if ((format->source == FROM_FRAMES && check_single(format, &scan->snapshot, selector, err)) ||
        scan_plan(scan, err))
        return -1;
    if (!scan->used_traces)
        return view_check_usable(scan->snapshot.views.items, err);
    if (format->source != FROM_PROFILE)
        return 0;
    return profile_collect(&export->profile, scan,
                           call_switch(call, "off_cpu") ? PROFILE_OFF_CPU : PROFILE_ON_CPU,
                           call_parameter(call, "task"), err);
}

static int send_scanned(struct call *call, const struct export_format *format, const char *selector,
                        struct error *err)
{
    struct scope scope = {selector,
                          call_parameter(call, "type"),
                          call_parameter(call, "where"),
                          call_parameter(call, "from"),
                          call_parameter(call, "to"),
                          format->source == FROM_FRAMES};
    struct scan scan;
    struct export export = {&scan, .output = &call->output};
    bool failed =
        scan_open(&scan, call->store, &scope, err) || gather(call, format, selector, &export, err);

    if (!failed) {
        call_report_loss(call, scan.loss);
        report_skipped(call, scan.skipped);
        failed = format->write(&export, err);
    }
    profile_clear(&export.profile);
    call_close_scan(call, &scan);
    return failed ? -1 : 0;
}

static int send_export(struct call *call, const char *selector, struct error *err)
{
    const struct export_format *format = choose_format(call, err);

    if (!format)
        return -1;
    call->content_type = format->content_type;
    return (format->write ? send_scanned : send_whole)(call, format, selector, err);
}

int export_trace(struct call *call, struct error *err)
{
    return send_export(call, call->trace, err);
}

int export_selection(struct call *call, struct error *err)
{
    const char *selector = call_parameter(call, "traces");

    return send_export(call, selector ? selector : "", err);
}
