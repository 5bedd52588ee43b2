/*
 * Some of a capture's events as a trace.dat of version 6. Their times are those that users see, so
 * the options that correct a ring's times stay behind.
 */
#include "formats/ftrace/export_cut.h"

#include "formats/ftrace/dat_write.h"
#include "formats/ftrace/recording.h"

struct instance {
    const char *name;
    struct ring_writer *rings; /* by CPU */
    uint64_t offset;
    struct buffer table;
};

struct cutter {
    struct recording recording;
    struct subbuffer_layout layout;
    uint32_t cpu_count;
    ARRAY(struct instance) instances; /* the top one first */
    struct ring_writer **writers;     /* for each of the recording's rings */
    bool *has_ended;                  /* the same: whether it has passed the cut's end */
    struct map names;                 /* of the tasks that ran the events, by their ids */
};

static struct instance *find_instance(struct cutter *cutter, const char *name)
{
    array_each (known, &cutter->instances)
        if (strcmp(known->name, name) == 0)
            return known;
    struct instance *instance = array_push(&cutter->instances);

    *instance = (struct instance){name, allocate(cutter->cpu_count, sizeof *instance->rings)};
    for (uint32_t cpu = 0; cpu < cutter->cpu_count; cpu++)
        instance->rings[cpu].layout = cutter->layout;
    return instance;
}

/* Version 6 has one size of sub-buffer for all instances. */
static int lay_out(struct cutter *cutter, struct error *err)
{
    const struct recording *recording = &cutter->recording;

    cutter->layout = recording->dat.layout;
    cutter->cpu_count = MIN(recording->dat.cpu_count, DAT_MAX_RINGS);
    array_each (ring, &recording->rings) {
        if (ring->place.cpu == CPU_UNKNOWN || ring->place.cpu >= DAT_MAX_RINGS)
            return fail(err, E_BAD_CAPTURE, "the capture does not say which CPU each ring is of");
        cutter->cpu_count = MAX(cutter->cpu_count, (uint32_t)ring->place.cpu + 1);
        cutter->layout.size = MAX(cutter->layout.size, ring->place.subbuffer_size);
    }
    find_instance(cutter, "");
    cutter->writers = allocate(recording->rings.count, sizeof(struct ring_writer *));
    cutter->has_ended = allocate(recording->rings.count, sizeof *cutter->has_ended);
    for (size_t i = 0; i < recording->rings.count; i++) {
        const struct dat_ring *place = &recording->rings.items[i].place;

        cutter->writers[i] = &find_instance(cutter, place->instance)->rings[place->cpu];
    }
    return 0;
}

static int gather_events(struct cutter *cutter, const struct ftrace_cut *cut, struct error *err)
{
    struct record record;
    int found;

    while ((found = recording_next(&cutter->recording, &record, err)) > 0) {
        struct ring *ring = record.ring;
        size_t index = ring - cutter->recording.rings.items;

        if (ring->follows_loss && record.ts >= cut->from && !cutter->has_ended[index])
            ring_writer_lose(cutter->writers[index], ring->lost_count);
        ring->follows_loss = false;
        cutter->has_ended[index] = record.ts >= cut->to && cut->to < INT64_MAX;
        if (record.ts < cut->from || cutter->has_ended[index] ||
            (cut->keeps && !cut->keeps(cut->context, record.ts, ring->number, record.tie)))
            continue;
        ring_writer_add(cutter->writers[index], record.ts, record.payload);
        if (record.task_name && record.tid > 0)
            map_put(&cutter->names, record.tid, record.task_name);
    }
    return found;
}

static void put_names(const struct cutter *cutter, struct buffer *lines)
{
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&cutter->names, &position));) {
        const char *name = ((const struct text *)entry->value)->bytes;

        put_format(lines, "%u %.*s\n", (uint32_t)entry->key, (int)strcspn(name, "\n"), name);
    }
}

static void put_instance_options(const struct cutter *cutter, struct buffer *out)
{
    enum byte_order order = cutter->layout.order;

    for (size_t i = 1; i < cutter->instances.count; i++) {
        const struct instance *instance = &cutter->instances.items[i];

        put_uint(out, DAT_BUFFER, 2, order);
        put_uint(out, 8 + strlen(instance->name) + 1, 4, order);
        put_uint(out, instance->offset, 8, order);
        put_bytes(out, instance->name, strlen(instance->name) + 1);
    }
    put_uint(out, DAT_OPTIONS, 2, order);
}

static void place_instances(struct cutter *cutter, uint64_t offset)
{
    const struct dat *dat = &cutter->recording.dat;
    uint64_t *sizes = allocate(cutter->cpu_count, sizeof *sizes);
    struct ring_table table = {cutter->layout,
                               dat->timeline.cycles_multiplier ? nullptr : dat->clock,
                               cutter->cpu_count, sizes};

    array_each (instance, &cutter->instances) {
        instance->offset = offset;
        for (uint32_t cpu = 0; cpu < cutter->cpu_count; cpu++) {
            ring_writer_finish(&instance->rings[cpu]);
            offset += sizes[cpu] = instance->rings[cpu].pages.size;
        }
        dat_put_ring_table(&instance->table, &table, instance->offset);
        offset += instance->table.size;
    }
    free(sizes);
}

static void put_header(struct cutter *cutter, struct buffer *out)
{
    struct dat *dat = &cutter->recording.dat;
    struct buffer names = {};

    dat->kallsyms = recording_kallsyms(&cutter->recording);
    put_names(cutter, &names);
    dat_put_header(out, dat, &cutter->layout, cutter->cpu_count, buffer_span(&names));
    buffer_free(&names);
    dat_put_option(out, dat, DAT_CLOCK, ""); /* it follows each table of rings */
    size_t before = out->size;

    put_instance_options(cutter, out); /* for their size */
    place_instances(cutter, out->size);
    out->size = before;
    put_instance_options(cutter, out);
}

static int put_file(struct cutter *cutter, struct output *output, struct error *err)
{
    put_header(cutter, &output->buffer);
    array_each (instance, &cutter->instances) {
        put_span(&output->buffer, buffer_span(&instance->table));
        for (uint32_t cpu = 0; cpu < cutter->cpu_count; cpu++) {
            struct reader r = reader_over(buffer_span(&instance->rings[cpu].pages), ORDER_UNKNOWN);

            while (r.left) {
                put_span(&output->buffer, read_span(&r, cutter->layout.size));
                if (output_flush_if_full(output, err))
                    return -1;
            }
        }
    }
    return 0;
}

int ftrace_export_cut(const struct capture *capture, const struct ftrace_cut *cut,
                      struct output *output, struct error *err)
{
    struct cutter cutter = {};
    bool failed = recording_open(&cutter.recording, capture, nullptr, err) ||
                  lay_out(&cutter, err) || gather_events(&cutter, cut, err) ||
                  put_file(&cutter, output, err);

    array_each (instance, &cutter.instances) {
        for (uint32_t cpu = 0; cpu < cutter.cpu_count; cpu++)
            buffer_free(&instance->rings[cpu].pages);
        free(instance->rings);
        buffer_free(&instance->table);
    }
    free(cutter.instances.items);
    free(cutter.writers);
    free(cutter.has_ended);
    map_clear(&cutter.names, nullptr);
    recording_close(&cutter.recording);
    return failed ? -1 : 0;
}
