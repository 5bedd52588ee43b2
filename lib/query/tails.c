/* A tail becomes Parquet too, in memory and uncompressed, so that scans know one kind of source. */
#include "query/tails.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/pipeline.h"

enum { ALL_TAILS_MAX_BYTES = 1 << 30 };

/* A fleet's tails are short, so several share a writer and its files. */
enum { BUNDLE_MAX_TAILS = 32, BUNDLE_MAX_BYTES = 8 << 20 };

struct views {
    struct trace_view **items;
    size_t count, capacity;
};

struct tails {
    struct snapshot *snapshot;
    const char *columns;
    struct views views;
    pthread_mutex_t tables_lock;
};

struct bundle {
    struct tails *tails;
    struct trace_view **first, **end;
};

static int add_file(void *context, struct table_file *file, struct error *err)
{
    const struct bundle *bundle = context;
    const struct row_group *group = file->footer->groups.items,
                           *end = group + file->footer->groups.count;

    pthread_mutex_lock(&bundle->tails->tables_lock);
    struct table_source *source = table_reader_in_memory(
        &bundle->tails->snapshot->tables, file->schema, &file->bytes, file->footer_offset);

    pthread_mutex_unlock(&bundle->tails->tables_lock);
    for (struct trace_view **each = bundle->first; each < bundle->end; each++) {
        struct trace_view *view = *each;
        struct part part = {source, 0, INT64_MAX, INT64_MIN, file->schema->is_side_band};

        for (; group < end && group->trace == view->trace->id; group++) {
            part.rows += group->rows;
            part.first_ts = MIN(part.first_ts, row_group_first_ts(group));
            part.last_ts = MAX(part.last_ts, row_group_last_ts(group));
        }
        if (part.rows && view->is_usable)
            *array_push(&view->parts) = part;
    }
    return 0;
}

static void decode_bundle(void *item, unsigned thread, void *unused)
{
    struct bundle *bundle = item;
    struct table_writer *writer = table_writer_new(false, add_file, bundle);
    struct error impossible; /* only add_file() could fail */

    for (struct trace_view **each = bundle->first; each < bundle->end; each++) {
        struct trace_view *view = *each;

        view->stored->capture.columns = bundle->tails->columns;
        view->is_usable = !stored_trace_decode(view->stored, writer, &view->why_not);
        view->stored->capture.columns = nullptr;
    }
    table_writer_finish(writer, &impossible);
    table_writer_free(writer);
}

/* Only ftrace's can go to other threads: it looks no symbols up in the catalog. */
static bool is_portable(const struct trace_view *view)
{
    return capture_find(&view->stored->capture, CONTENT_FTRACE_HEADER);
}

static struct bundle *bundle_from(struct tails *tails, struct trace_view **first)
{
    struct trace_view **end = first + 1, **limit = tails->views.items + tails->views.count;
    struct bundle *bundle = allocate(1, sizeof *bundle);

    for (uint64_t bytes = (*first)->tail_bytes; end < limit && end - first < BUNDLE_MAX_TAILS &&
                                                is_portable(*first) && is_portable(*end) &&
                                                (bytes += (*end)->tail_bytes) <= BUNDLE_MAX_BYTES;)
        end++;
    *bundle = (struct bundle){tails, first, end};
    return bundle;
}

static void decode_all(struct tails *tails)
{
    struct pipeline *pipeline = pipeline_new(decode_bundle, nullptr);

    for (size_t next = 0; next < tails->views.count;) {
        struct bundle *bundle = bundle_from(tails, &tails->views.items[next]);

        next = bundle->end - tails->views.items;
        if (pipeline_is_full(pipeline))
            free(pipeline_take(pipeline, true));
        if (is_portable(*bundle->first)) {
            pipeline_submit(pipeline, bundle);
        } else {
            decode_bundle(bundle, 0, nullptr);
            free(bundle);
        }
    }
    for (struct bundle *bundle; (bundle = pipeline_take(pipeline, true));)
        free(bundle);
    pipeline_free(pipeline);
}

static int shortest_first(const void *a, const void *b)
{
    return COMPARE((*(struct trace_view *const *)a)->tail_bytes,
                   (*(struct trace_view *const *)b)->tail_bytes);
}

/* One tail is always kept, so that any trace can be asked about alone. */
void tails_open(struct snapshot *snapshot, const struct snapshot_request *request)
{
    struct store *store = snapshot->tables.store;
    struct views views = {};
    uint64_t bytes = 0;

    array_each (view, &snapshot->views)
        if (view->is_usable && trace_has_tail(view->trace))
            *array_push(&views) = view;
    array_each (each, &views)
        (*each)->tail_bytes = views.count > 1 ? trace_tail_bytes(store, (*each)->trace) : 0;
    array_sort(&views, shortest_first);
    array_each (each, &views) {
        struct trace_view *view = *each;

        if ((bytes += view->tail_bytes) <= ALL_TAILS_MAX_BYTES || each == views.items) {
            view->stored = view->stored ?: stored_trace_new(store, view->trace);
        } else if (request->needs & SNAPSHOT_TABLES) {
            view->is_usable = false;
            error_set(&view->why_not, E_UNAVAILABLE,
                      "its last %" PRIu64 " KiB are still being indexed: ask about fewer traces, "
                      "or later",
                      view->tail_bytes / KIB);
        }
    }
    free(views.items);
}

void tails_decode(struct snapshot *snapshot, const struct snapshot_request *request)
{
    struct tails tails = {snapshot, request->columns, .tables_lock = PTHREAD_MUTEX_INITIALIZER};

    array_each (view, &snapshot->views)
        if (view->is_usable && view->stored && trace_has_tail(view->trace))
            *array_push(&tails.views) = view;
    decode_all(&tails);
    free(tails.views.items);
}
