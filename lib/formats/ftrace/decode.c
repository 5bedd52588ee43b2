/* Decodes an ftrace capture into tables. */
#include "formats/ftrace/container.h"
#include "formats/ftrace/ftrace.h"
#include "formats/ftrace/plan.h"
#include "formats/ftrace/recording.h"
#include "formats/notes.h"

#include <inttypes.h>

enum { COLUMN_CPU = ORDER_COLUMN_COUNT, COLUMN_TID, COLUMN_COMM, COLUMN_INSTANCE };

/* Only live traces have cgroups, and only files have instances. */
enum { COLUMN_CGROUP = COLUMN_INSTANCE, COLUMN_CONTAINER };

/* A plan and its table. A type has more than one only if some of its payloads are short. */
struct route {
    struct plan *plan;
    struct table *table;
    struct route *next;
};

struct decoder {
    struct recording recording;
    struct table_writer *writer;
    ARRAY(struct route *) routes;
    uint64_t *instances; /* a cell for each ring */
    bool has_instances, has_cgroups, lacks_cpus;
};

static struct schema *start_schema(const struct decoder *decoder, const struct event_type *type)
{
    char *name = string_format("%s:%s", type->system, type->name);
    struct schema *schema = schema_new(name, type->definition);
    const struct column optional_text = {.kind = CELL_TEXT, .optional = true};

    schema_add(schema, nullptr, "cpu",
               (struct column){.kind = CELL_INT, .optional = decoder->lacks_cpus});
    schema_add(schema, "task", "tid", (struct column){.kind = CELL_INT});
    schema_add(schema, "task", "comm", optional_text);
    if (decoder->has_cgroups) {
        schema_add(schema, "task", "cgroup", optional_text);
        schema_add(schema, "task", "container", optional_text);
    }
    if (decoder->has_instances)
        schema_add(schema, "context", "instance", optional_text);
    free(name);
    return schema;
}

static struct route *find_route(struct decoder *decoder, struct event_type *type, size_t size)
{
    for (struct route *route = type->user; route; route = route->next)
        if (plan_fits(route->plan, size))
            return route;
    struct schema *schema = start_schema(decoder, type);
    struct route *route = *array_push(&decoder->routes) = allocate(1, sizeof *route);

    route->plan = plan_new(&decoder->recording.kernel, type, size, schema);
    route->table = table_writer_table(decoder->writer, schema);
    route->next = type->user;
    return type->user = route;
}

static void fill_cgroup(struct tasks *cgroups, int32_t tid, uint64_t *row)
{
    struct text_pool *pool = &cgroups->names;
    const struct text *cgroup = tasks_name(cgroups, tid);
    const struct text *container = cgroup ? map_get(&pool->derived, cgroup->number) : nullptr;

    if (cgroup && !container)
        map_put(&pool->derived, cgroup->number,
                container = text_intern_utf8(pool, container_of_cgroup(cgroup->bytes)));
    row[COLUMN_CGROUP] = cell_of_text(cgroup);
    row[COLUMN_CONTAINER] = cell_of_text(container && container->size ? container : nullptr);
}

static int append_events(struct decoder *decoder, struct error *err)
{
    struct recording *recording = &decoder->recording;
    struct record record;
    int found;

    while ((found = recording_next(recording, &record, err)) > 0) {
        struct route *route = find_route(decoder, record.type, record.payload.size);
        uint64_t *row = table_append(route->table);
        int cpu = record.ring->place.cpu;

        row[COLUMN_TS] = record.ts;
        row[COLUMN_STREAM] = record.ring->number;
        row[COLUMN_TIE] = record.tie;
        row[COLUMN_CPU] = cpu == CPU_UNKNOWN ? CELL_NULL : (uint64_t)cpu;
        row[COLUMN_TID] = record.tid;
        row[COLUMN_COMM] = cell_of_text(record.task_name);
        if (decoder->has_cgroups)
            fill_cgroup(&recording->cgroups, record.tid, row);
        if (decoder->has_instances)
            row[COLUMN_INSTANCE] = decoder->instances[record.ring - recording->rings.items];
        plan_run(route->plan, record.payload, row, route->table->texts);
    }
    return found;
}

/* What the counters know and the rings do not mark: events that were dropped, not overwritten. */
static void add_counted_loss(const struct recording *recording, unsigned share, json_t *loss)
{
    array_each (ring, &recording->rings) {
        array_each (stats, &recording->dat.stats) {
            uint64_t count = stats->dropped + (ring->has_marked_loss ? 0 : stats->overwritten);

            if (count && stats->cpu == ring->place.cpu &&
                strcmp(stats->instance, ring->place.instance) == 0)
                loss_add(loss, (struct loss){LOSS_RING_OVERRUN, ring->name, TIME_UNKNOWN,
                                             TIME_UNKNOWN, count, nullptr});
        }
    }
    if (recording->dat.is_cut && share == 0)
        loss_add(loss,
                 (struct loss){LOSS_TRUNCATED_CAPTURE, nullptr, TIME_UNKNOWN, TIME_UNKNOWN, 0,
                               "the file ends before it says where all its ring buffers are"});
}

static void set_text(json_t *object, const char *key, const char *text)
{
    if (text)
        json_object_set_new(object, key, json_text(span_of_string(text)));
}

/* trace-cmd records "system host release machine". */
static void describe_machine(const char *uname, json_t *recorder)
{
    static const char *const keys[] = {"os", "hostname", "kernel", "arch"};

    for (size_t i = 0, size; i < COUNT_OF(keys) && (size = strcspn(uname, " \n")); i++) {
        json_object_set_new(recorder, keys[i], json_text(span_of(uname, size)));
        uname += size + (uname[size] != 0);
    }
}

static void describe(const struct dat *dat, json_t *summary)
{
    json_t *recorder = json_object(), *instances = json_array();

    describe_machine(dat->uname ? dat->uname : "", recorder);
    if (dat->cpu_count)
        json_object_set_new(recorder, "cpus", json_integer(dat->cpu_count));
    set_text(recorder, "tool_version", dat->tool_version);
    json_object_set_new(recorder, "file_version", json_integer(dat->version));
    json_object_set_new(
        recorder, "subbuffer_size",
        json_integer(
            (json_int_t)(dat->rings.count ? dat->rings.items->subbuffer_size : dat->layout.size)));
    if (dat->trace_id)
        json_object_set_new(recorder, "session_id", json_sprintf("0x%" PRIx64, dat->trace_id));
    array_each (instance, &dat->instances)
        if (*instance->name)
            json_array_append_new(instances, json_text(span_of_string(instance->name)));
    json_object_set_new(recorder, "instances", instances);

    set_text(summary, "byte_order", dat->layout.order == ORDER_BIG ? "big" : "little");
    json_object_set_new(summary, "word_size", json_integer((json_int_t)dat->layout.long_size));
    set_text(summary, "clock", dat->clock);
    set_text(summary, "host", json_string_at(recorder, "hostname"));
    if (dat->has_wall_time)
        json_object_set_new(summary, "wall_offset_ns", json_integer(0));
    json_object_set_new(summary, "recorder", recorder);
}

static int open_decoder(struct decoder *decoder, const struct capture *capture,
                        const json_t *summary, struct error *err)
{
    struct recording *recording = &decoder->recording;

    if (recording_open(recording, capture, json_object_get(summary, "loss"), err))
        return -1;
    recording->context.ignores_marks = notes_count_overruns(summary);
    decoder->has_cgroups = recording->moves.window.stream;
    decoder->instances = allocate(recording->rings.count, sizeof *decoder->instances);
    for (size_t i = 0; i < recording->rings.count; i++) {
        struct span name = span_of_string(recording->rings.items[i].place.instance);

        decoder->instances[i] =
            cell_of_text(name.size ? text_intern_utf8(&recording->tasks.names, name) : nullptr);
    }
    array_each (place, &recording->dat.rings) {
        decoder->has_instances |= *place->instance != 0;
        decoder->lacks_cpus |= place->cpu == CPU_UNKNOWN;
    }
    return 0;
}

static void close_decoder(struct decoder *decoder)
{
    array_each (route, &decoder->routes) {
        plan_free((*route)->plan);
        free(*route);
    }
    free(decoder->routes.items);
    free(decoder->instances);
    recording_close(&decoder->recording);
}

static int decode(const struct capture *capture, json_t *summary, struct table_writer *writer,
                  struct error *err)
{
    struct decoder decoder = {.writer = writer};
    struct recording *recording = &decoder.recording;
    json_t *loss = json_object_get(summary, "loss");
    bool failed = open_decoder(&decoder, capture, summary, err) ||
                  recording_restore(recording, json_object_get(summary, "checkpoint"), err) ||
                  append_events(&decoder, err);

    table_writer_flush(writer);
    if (!failed) {
        describe(&recording->dat, summary);
        json_object_del(summary, "checkpoint");
        if (capture->watermark == INT64_MAX)
            add_counted_loss(recording, capture->share, loss);
        else
            json_object_set_new(summary, "checkpoint", recording_checkpoint(recording));
    }
    close_decoder(&decoder);
    return failed ? -1 : 0;
}

static int list_types(const struct capture *capture, schema_fn *receive, void *context,
                      struct error *err)
{
    struct decoder decoder = {};
    struct kernel *kernel = &decoder.recording.kernel;
    int status = open_decoder(&decoder, capture, nullptr, err);
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&kernel->formats, &position));) {
        const struct event_type *type = kernel_type(kernel, entry->key);
        struct schema *schema = start_schema(&decoder, type);

        plan_free(plan_new(kernel, type, UINT16_MAX, schema));
        receive(context, schema);
    }
    close_decoder(&decoder);
    return status;
}

static bool recognises(struct span start)
{
    return span_starts_with(start, span_of_string(DAT_MAGIC));
}

const struct format ftrace_format = {
    .name = "ftrace",
    .recognises = recognises,
    .has_shares = true,
    .live_header = CONTENT_FTRACE_HEADER,
    .decode = decode,
    .list_types = list_types,
    .export_text = ftrace_export_text,
    .export_file = ftrace_export_file,
};
