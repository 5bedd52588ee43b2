#include "index/index.h"

#include <stdio.h>

#include "base/pipeline.h"
#include "index/read_ahead.h"
#include "index/stored_trace.h"

/* A large trace that is complete is decoded in shares, side by side, each into files of its own. */
enum { MAX_SHARES = 4, SHARED_FROM_BYTES = 16 << 20 };

struct share {
    struct trace trace; /* a copy, but for the summary */
    struct stored_trace *stored;
    struct outcome *outcome, own_outcome;
    char tag[32];
    int status;
    struct error err;
};

struct task {
    struct trace trace;
    struct share shares[MAX_SHARES];
    unsigned share_count;
};

static void add_share(struct store *store, struct task *task, struct outcome *outcome)
{
    struct share *share = &task->shares[task->share_count++];

    share->trace = task->trace;
    share->trace.summary = json_deep_copy(task->trace.summary);
    share->stored = stored_trace_new(store, &share->trace);
    share->outcome = outcome;
}

/* Within a snapshot. The first share writes to the job's outcome, along with other traces. */
static void plan_task(struct store *store, struct task *task, struct outcome *outcome)
{
    add_share(store, task, outcome);
    const struct capture *capture = &task->shares->stored->capture;
    const struct format *format;
    struct error unknown; /* decoding will say so */

    if (!task->trace.is_closed || task->trace.summary || task->trace.has_expired ||
        capture_size(capture) < SHARED_FROM_BYTES ||
        !(format = format_of_capture(capture, &unknown)) || !format->has_shares)
        return;
    for (unsigned count = MIN(pipeline_core_count(), MAX_SHARES); task->share_count < count;) {
        struct share *share = &task->shares[task->share_count];

        snprintf(share->tag, sizeof share->tag, "%s-%08x", outcome->tag, arc4random());
        outcome_begin(&share->own_outcome, outcome->storage, outcome->project, share->tag);
        add_share(store, task, &share->own_outcome);
    }
    for (unsigned i = 0; i < task->share_count; i++) {
        struct stored_trace *stored = task->shares[i].stored;

        stored->capture.share = i;
        stored->capture.other_shares = task->share_count - 1;
        stored->reader = stored->reader ?: read_ahead_new(&store->storage);
        if (task->share_count == pipeline_core_count())
            read_ahead_forgo(stored->reader);
    }
}

static void clear_task(struct task *task)
{
    for (struct share *share = task->shares; share < task->shares + task->share_count; share++) {
        stored_trace_free(share->stored);
        json_decref(share->trace.summary);
        outcome_clear(&share->own_outcome);
    }
    trace_clear(&task->trace);
}

/* Runs on any thread. */
static void decode_share(void *item, unsigned thread, void *task)
{
    struct share *share = item;
    struct table_writer *writer = share->outcome->writer;

    outcome_note_generation(share->outcome, &share->trace);
    share->status = stored_trace_decode(share->stored, writer, &share->err);
    if (!share->status && ((struct task *)task)->share_count > 1)
        share->status = outcome_finish(share->outcome, &share->err);
}

static int run_task(struct task *task, struct outcome *outcome, struct error *err)
{
    struct pipeline *pipeline = pipeline_new(decode_share, task);
    const struct share *first = task->shares;
    int status = 0;

    for (unsigned i = 0; i < task->share_count; i++)
        pipeline_submit(pipeline, &task->shares[i]);
    for (const struct share *share; (share = pipeline_take(pipeline, true));) {
        if (share->status) {
            status = -1;
            *err = share->err;
        } else if (share != first) {
            json_array_extend(json_object_get(outcome->document, "files"),
                              json_object_get(share->outcome->document, "files"));
            json_array_extend(json_object_get(first->trace.summary, "loss"),
                              json_object_get(share->trace.summary, "loss"));
        }
    }
    pipeline_free(pipeline);
    json_array_append_new(
        json_object_get(outcome->document, "traces"),
        json_pack("{so sO sI sI sO* sO* sb}", "spent", stored_trace_spent(first->stored),
                  "symbol_uses", first->stored->symbol_uses, "trace", (json_int_t)first->trace.id,
                  "generation", (json_int_t)first->trace.generation, "summary",
                  first->trace.summary, "checkpoint", first->stored->checkpoint, "is_done",
                  first->trace.is_closed));
    return status;
}

int index_traces(struct store *store, json_t *trace_ids, void (*announce)(uint64_t),
                 struct outcome *outcome, struct error *err)
{
    if (store_begin_snapshot(store, err))
        return -1;
    struct task *tasks = allocate(json_array_size(trace_ids), sizeof *tasks);
    size_t index;
    json_t *id;

    json_array_foreach (trace_ids, index, id)
        if (catalog_get_trace(store->catalog, json_integer_value(id), &tasks[index].trace) &&
            trace_has_tail(&tasks[index].trace))
            plan_task(store, &tasks[index], outcome);
    int status = catalog_end(store->catalog, err);

    for (struct task *task = tasks; task < tasks + json_array_size(trace_ids); task++) {
        if (!status && task->share_count) {
            announce(capture_size(&task->shares->stored->capture));
            status = run_task(task, outcome, err);
        }
        clear_task(task);
    }
    free(tasks);
    return status ? status : outcome_finish(outcome, err);
}
