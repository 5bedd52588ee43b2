/* A tail becomes Parquet too, in memory and uncompressed, so that scans know one kind of source. */
#include "query/tails.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/pipeline.h"

enum { ALL_TAILS_MAX_BYTES = 1 << 30 };

/* A fleet's tails are short, so several share a writer and its files. */
enum { BUNDLE_MAX_TAILS = 32, BUNDLE_MAX_BYTES = 8 << 20 };

struct tail {
    struct trace_view *view;
    uint64_t bytes;
};

struct tails {
    struct snapshot *snapshot;
    const char *columns;
    ARRAY(struct tail) all;
    pthread_mutex_t tables_lock;
};

struct bundle {
    struct tails *tails;
    const struct tail *first, *end;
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
    for (const struct tail *tail = bundle->first; tail < bundle->end; tail++) {
        struct part part = {source, 0, INT64_MAX, INT64_MIN, file->schema->is_side_band};

        for (; group < end && group->trace == tail->view->trace->id; group++) {
            part.rows += group->rows;
            part.first_ts = MIN(part.first_ts, row_group_first_ts(group));
            part.last_ts = MAX(part.last_ts, row_group_last_ts(group));
        }
        if (part.rows && tail->view->is_usable)
            *array_push(&tail->view->parts) = part;
    }
    return 0;
}

static void decode_bundle(void *item, unsigned thread, void *unused)
{
    struct bundle *bundle = item;
    struct table_writer *writer = table_writer_new(false, add_file, bundle);
    struct error impossible; /* only add_file() could fail */

    for (const struct tail *tail = bundle->first; tail < bundle->end; tail++) {
        struct trace_view *view = tail->view;

        view->stored->capture.columns = bundle->tails->columns;
        view->is_usable = !stored_trace_decode(view->stored, writer, &view->why_not);
        view->stored->capture.columns = NULL;
    }
    table_writer_finish(writer, &impossible);
    table_writer_free(writer);
}

/* Only ftrace's can go to other threads: it looks no symbols up in the catalog. */
static bool is_portable(const struct tail *tail)
{
    return capture_find(&tail->view->stored->capture, CONTENT_FTRACE_HEADER);
}

static struct bundle *bundle_from(struct tails *tails, const struct tail *first)
{
    const struct tail *end = first + 1, *limit = tails->all.items + tails->all.count;
    struct bundle *bundle = allocate(1, sizeof *bundle);

    for (uint64_t bytes = first->bytes; end < limit && end - first < BUNDLE_MAX_TAILS &&
                                        is_portable(first) && is_portable(end) &&
                                        (bytes += end->bytes) <= BUNDLE_MAX_BYTES;)
        end++;
    *bundle = (struct bundle){tails, first, end};
    return bundle;
}

static void decode_all(struct tails *tails)
{
    struct pipeline *pipeline = pipeline_new(decode_bundle, NULL);

    for (size_t next = 0; next < tails->all.count;) {
        struct bundle *bundle = bundle_from(tails, &tails->all.items[next]);

        next = bundle->end - tails->all.items;
        if (pipeline_is_full(pipeline))
            free(pipeline_take(pipeline, true));
        if (is_portable(bundle->first)) {
            pipeline_submit(pipeline, bundle);
        } else {
            decode_bundle(bundle, 0, NULL);
            free(bundle);
        }
    }
    for (struct bundle *bundle; (bundle = pipeline_take(pipeline, true));)
        free(bundle);
    pipeline_free(pipeline);
}

static int shortest_first(const void *a, const void *b)
{
    return COMPARE(((const struct tail *)a)->bytes, ((const struct tail *)b)->bytes);
}

/* One tail is always kept, so that any trace can be asked about alone. */
static void leave_out_longest(struct tails *tails, bool must_be_whole)
{
    uint64_t bytes = 0;
    size_t kept = 0;

    array_sort(&tails->all, shortest_first);
    array_each (tail, &tails->all) {
        if ((bytes += tail->bytes) <= ALL_TAILS_MAX_BYTES || !kept) {
            kept++;
        } else if (must_be_whole) {
            tail->view->is_usable = false;
            error_set(&tail->view->why_not, E_UNAVAILABLE,
                      "its last %" PRIu64 " KiB are still being indexed: ask about fewer traces, "
                      "or later",
                      tail->bytes / KIB);
        }
    }
    tails->all.count = kept;
}

void tails_decode(struct snapshot *snapshot, const struct snapshot_request *request)
{
    struct tails tails = {snapshot, request->columns, .tables_lock = PTHREAD_MUTEX_INITIALIZER};

    array_each (view, &snapshot->views)
        if (view->is_usable && trace_has_tail(view->trace))
            *array_push(&tails.all) = (struct tail){view, stored_trace_tail_bytes(view->stored)};
    leave_out_longest(&tails, request->needs & SNAPSHOT_TABLES);
    decode_all(&tails);
    free(tails.all.items);
}
