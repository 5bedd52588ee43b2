#include "formats/ftrace/recording.h"

enum { RENAME_MAX_BYTES = 1024 };

static int add_live_ring(struct dat *dat, const struct stream *stream, bool is_growing,
                         struct error *err)
{
    const struct stream_label *label = &stream->label;
    int64_t cpu;

    if (strncmp(label->name, "cpu", 3) != 0 || !parse_integer(label->name + 3, &cpu) || cpu < 0 ||
        cpu >= DAT_MAX_RINGS || (cpu && label->name[3] == '0') || (!cpu && label->name[4]))
        return fail(err, E_BAD_CAPTURE, "ring \"%s\" is not named cpu0, cpu1...", label->name);
    if (label->byte_order != dat->layout.order || label->word_size != dat->layout.long_size)
        return fail(err, E_BAD_CAPTURE, "%s has another byte order or word size than the header",
                    label->name);
    struct dat_ring ring = {stream, .size = stream->size, .subbuffer_size = dat->layout.size,
                            .instance = "", .cpu = (int)cpu};

    if (is_growing) /* the rest of the last sub-buffer may yet come */
        ring.size -= ring.size % ring.subbuffer_size;
    return dat_add_ring(dat, ring, err);
}

static bool wants(const struct capture *capture, const char *path)
{
    return !capture->columns || strstr(capture->columns, path);
}

static int open_container(struct recording *recording, const struct capture *capture,
                          struct error *err)
{
    const struct stream *file = capture_find(capture, CONTENT_FILE);

    recording->is_live = !file;
    if (dat_open(&recording->dat, file ? file : capture_find(capture, CONTENT_FTRACE_HEADER), err))
        return -1;
    if (file)
        return 0;
    if (recording->dat.version != 6)
        return fail(err, E_BAD_CAPTURE, "a live trace's header must be of version 6");
    array_each (stream, &capture->streams)
        if (stream->label.content == CONTENT_FTRACE_RING &&
            add_live_ring(&recording->dat, stream, capture->watermark < INT64_MAX, err))
            return -1;
    if (recording->wants_names)
        recording->renames.window.stream = capture_find(capture, CONTENT_TASK_NAMES);
    if (wants(capture, "task.cgroup") || wants(capture, "task.container"))
        recording->moves.window.stream = capture_find(capture, CONTENT_TASK_CGROUPS);
    recording->kallsyms.stream = capture_find(capture, CONTENT_KALLSYMS);
    return 0;
}

/* A CPU's rings stay together, because its scheduler events name the tasks in all of them. */
static void open_rings(struct recording *recording, const struct capture *capture)
{
    const struct dat *dat = &recording->dat;
    uint64_t *loads = allocate(capture->other_shares + 1, sizeof *loads);
    struct map share_of_cpu = {};

    array_each (place, &dat->rings) {
        uint64_t *load = map_get(&share_of_cpu, place->cpu), *least = loads;

        for (uint64_t *each = loads; each <= loads + capture->other_shares; each++)
            least = *each < *least ? each : least;
        map_put(&share_of_cpu, place->cpu, load = load ? load : least);
        *load += place->size;
        if (load != &loads[capture->share])
            continue;
        struct ring *ring = array_push(&recording->rings);

        ring_open(ring, place, &recording->context);
        ring->number = recording->is_live ? place->cpu : place - dat->rings.items;
    }
    map_clear(&share_of_cpu, nullptr);
    free(loads);
}

struct span recording_kallsyms(struct recording *recording)
{
    struct span text;
    struct error ignored;

    if (!recording->kallsyms.stream ||
        window_read(&recording->kallsyms, 0, DAT_MAX_METADATA_BYTES, &text, &ignored))
        return recording->dat.kallsyms;
    return text;
}

static struct span load_kallsyms(void *recording)
{
    return recording_kallsyms(recording);
}

int recording_open(struct recording *recording, const struct capture *capture, json_t *loss,
                   struct error *err)
{
    struct dat *dat = &recording->dat;

    *recording = (struct recording){.watermark = capture->watermark,
                                    .wants_names = wants(capture, "task.comm")};
    if (open_container(recording, capture, err))
        return -1;
    recording->renames.due_ts = recording->renames.window.stream ? INT64_MIN : INT64_MAX;
    recording->moves.due_ts = recording->moves.window.stream ? INT64_MIN : INT64_MAX;
    recording->change_due_ts = INT64_MIN;
    recording->kernel = (struct kernel){dat->layout.order, dat->layout.long_size,
                                        .symbols = {.printk_formats = dat->printk_formats,
                                                    .load_kallsyms = load_kallsyms,
                                                    .source = recording},
                                        .columns = capture->columns};
    array_each (format, &dat->formats)
        kernel_add_format(&recording->kernel, format->system, format->text);
    tasks_save_lines(&recording->tasks, dat->task_names);
    tasks_save_line(&recording->tasks, span_of_string("0 <idle>"));

    recording->context = (struct ring_context){dat->layout, &dat->timeline, .loss = loss};
    open_rings(recording, capture);
    return 0;
}

void recording_close(struct recording *recording)
{
    array_each (ring, &recording->rings)
        ring_close(ring);
    free(recording->rings.items);
    free(recording->waiting.items);
    ring_context_clear(&recording->context);
    buffer_free(&recording->renames.window.loaded);
    buffer_free(&recording->moves.window.loaded);
    buffer_free(&recording->kallsyms.loaded);
    tasks_clear(&recording->tasks);
    tasks_clear(&recording->cgroups);
    kernel_clear(&recording->kernel);
    dat_close(&recording->dat);
}

/* "TID NAME", or "TID" alone. */
static void take_change(struct tasks *tasks, struct span change)
{
    struct reader r = reader_over(change, ORDER_UNKNOWN);

    if (memchr(change.bytes, ' ', change.size))
        tasks_save_line(tasks, change);
    else if (change.size)
        tasks_forget(tasks, read_digits(&r, 10));
}

static int rename_until(struct renames *renames, struct tasks *tasks, int64_t ts, struct error *err)
{
    while (renames->due_ts <= ts && renames->due_ts < INT64_MAX) {
        struct span text;

        if (window_read(&renames->window, renames->position, RENAME_MAX_BYTES, &text, err)) {
            if (err->code != E_DAMAGED)
                return -1;
            renames->position += RENAME_MAX_BYTES; /* names are not worth the events that follow */
            continue;
        }
        struct reader lines = reader_over(text, ORDER_UNKNOWN);
        struct reader line = reader_over(read_line(&lines), ORDER_UNKNOWN);

        renames->due_ts = text.size ? (int64_t)read_digits(&line, 10) : INT64_MAX;
        if (text.size && renames->due_ts <= ts) {
            take_change(tasks, read_span(&line, line.left));
            renames->position += text.size - lines.left;
        }
    }
    return 0;
}

int recording_rename_until(struct recording *recording, int64_t ts, struct error *err)
{
    if (rename_until(&recording->renames, &recording->tasks, ts, err) ||
        rename_until(&recording->moves, &recording->cgroups, ts, err))
        return -1;
    recording->change_due_ts = MIN(recording->renames.due_ts, recording->moves.due_ts);
    return 0;
}

static bool ring_before(const void *a, const void *b)
{
    const struct ring *left = a, *right = b;

    return left->ts != right->ts ? left->ts < right->ts : left->number < right->number;
}

static int begin(struct recording *recording, struct error *err)
{
    recording->has_begun = true;
    array_each (ring, &recording->rings) {
        int found = ring_peek(ring, err);

        if (found < 0)
            return -1;
        if (found)
            heap_push(&recording->waiting, ring, ring_before);
    }
    return 0;
}

/* Finds the successor of the event that was returned last. */
static int advance(struct recording *recording, struct error *err)
{
    int found = ring_peek(recording->waiting.items[0], err);

    if (found > 0)
        heap_sift(&recording->waiting, ring_before);
    else if (found == 0)
        heap_pop(&recording->waiting, ring_before);
    return found;
}

static void name_task(struct recording *recording, struct record *record)
{
    const struct event_type *type = record->type;
    enum byte_order order = recording->kernel.order;

    record->tid = (int32_t)load_uint(record->payload.bytes + COMMON_PID_OFFSET, 4, order);
    record->task_name = nullptr;
    if (!recording->wants_names)
        return;
    for (size_t i = 0; i < type->named_task_count; i++)
        tasks_learn(&recording->tasks,
                    field_value(type->named_tasks[i].tid, record->payload, order),
                    field_bytes(type->named_tasks[i].name, record->payload, order));
    record->task_name = tasks_name(&recording->tasks, record->tid);
}

int recording_next(struct recording *recording, struct record *record, struct error *err)
{
    if (recording->has_taken ? advance(recording, err) < 0
                             : !recording->has_begun && begin(recording, err))
        return -1;
    struct ring *ring = recording->waiting.count ? recording->waiting.items[0] : nullptr;

    recording->has_taken =
        ring && (ring->ts < recording->watermark || recording->watermark == INT64_MAX);
    if (!recording->has_taken)
        return 0;
    if (ring->ts >= recording->change_due_ts && recording_rename_until(recording, ring->ts, err))
        return -1;
    record->ts = ring->ts;
    record->ring = ring;
    record->payload = span_of(ring->event.payload, ring->event.size);
    record->tie = ring_take(ring);
    record->type = kernel_type(&recording->kernel,
                               load_uint(record->payload.bytes, 2, recording->kernel.order));
    name_task(recording, record);
    return 1;
}

json_t *recording_checkpoint(const struct recording *recording)
{
    if (recording->kernel.columns)
        return nullptr;
    json_t *rings = json_object();

    array_each (ring, &recording->rings)
        json_object_set_new(rings, ring->name, ring_checkpoint(ring));
    return json_pack(
        "{so so sI so sI}", "rings", rings, "tasks", tasks_checkpoint(&recording->tasks), "renames",
        (json_int_t)recording->renames.position, "cgroups", tasks_checkpoint(&recording->cgroups),
        "moves", (json_int_t)recording->moves.position);
}

int recording_restore(struct recording *recording, json_t *checkpoint, struct error *err)
{
    recording->renames.position = json_integer_at(checkpoint, "renames");
    recording->moves.position = json_integer_at(checkpoint, "moves");
    if (recording->moves.window.stream)
        tasks_restore(&recording->cgroups, json_object_get(checkpoint, "cgroups"));
    if (recording->wants_names)
        tasks_restore(&recording->tasks, json_object_get(checkpoint, "tasks"));
    array_each (ring, &recording->rings) {
        json_t *place = json_object_get(json_object_get(checkpoint, "rings"), ring->name);

        if (place && ring_restore(ring, place, err))
            return -1;
    }
    return 0;
}
