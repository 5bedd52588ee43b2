#include "index/index.h"

#include "index/stored_trace.h"

static int index_trace(struct stored_trace *stored, struct outcome *outcome, struct error *err)
{
    const struct trace *trace = stored->trace;

    outcome_note_generation(outcome, trace);
    if (stored_trace_decode(stored, outcome->writer, err))
        return -1;
    json_array_append_new(json_object_get(outcome->document, "traces"),
                          json_pack("{sI sI sO* sO* sb}", "trace", (json_int_t)trace->id, "generation",
                                    (json_int_t)trace->generation, "summary", trace->summary,
                                    "checkpoint", stored->checkpoint, "is_done", trace->is_closed));
    return 0;
}

int index_traces(struct store *store, json_t *trace_ids, void (*announce)(uint64_t), struct outcome *outcome, struct error *err)
{
    struct traces traces = {0};
    ARRAY(struct stored_trace *) pending = {0};
    size_t index;
    json_t *id;

    if (store_begin_snapshot(store, err))
        return -1;
    json_array_foreach (trace_ids, index, id)
        catalog_get_trace(store->catalog, json_integer_value(id), array_push(&traces));
    array_each (trace, &traces)
        if (trace_has_tail(trace))
            *array_push(&pending) = stored_trace_new(store, trace);
    int status = catalog_end(store->catalog, err);

    array_each (stored, &pending) {
        announce(capture_size(&(*stored)->capture));
        status = status ? status : index_trace(*stored, outcome, err);
        stored_trace_free(*stored);
    }
    free(pending.items);
    traces_clear(&traces);
    return status ? status : table_writer_finish(outcome->writer, err);
}
