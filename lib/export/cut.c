/* The events of a scan, cut from an ftrace trace as a trace.dat. */
#include "export/export.h"
#include "formats/ftrace/export_cut.h"
#include "formats/ftrace/ftrace.h"
#include "query/listing.h"

struct positions {
    struct position *items; /* rising */
    size_t count, capacity;
};

static int list_positions(struct scan *scan, struct positions *positions, struct error *err)
{
    struct listing listing;
    struct run *run;
    int found;

    listing_open_lazy(&listing, scan, &scan->candidates);
    while ((found = listing_next(&listing, &run, err)) > 0)
        *array_push(positions) = run->position;
    listing_close(&listing);
    return found;
}

static bool is_listed(void *context, int64_t ts, int64_t stream, uint64_t tie)
{
    const struct positions *positions = context;
    struct position wanted = {{ts, stream, (int64_t)tie}};

    return positions->count &&
           bsearch(&wanted, positions->items, positions->count, sizeof wanted, position_compare);
}

int export_cut(struct export *export, struct error *err)
{
    struct scan *scan = export->scan;
    const struct trace_view *view = scan->snapshot.views.items;
    const struct capture *capture = &view->stored->capture;
    const struct format *format = format_of_capture(capture, err);
    struct positions positions = {};
    struct ftrace_cut cut = {scan_start_of(scan, view), scan_end_of(scan, view),
                             scan->type || scan->filter ? is_listed : nullptr, &positions};

    if (!format)
        return -1;
    if (format != &ftrace_format)
        return fail(err, E_INVALID, "only an ftrace trace can be cut, and this one is %s",
                    format->name);
    bool failed = (cut.keeps && list_positions(scan, &positions, err)) ||
                  ftrace_export_cut(capture, &cut, export->output, err);

    free(positions.items);
    return failed ? -1 : 0;
}
