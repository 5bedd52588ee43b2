/* A live ftrace trace as a trace.dat file of version 6. */
#include "formats/ftrace/dat_write.h"
#include "formats/ftrace/ftrace.h"
#include "formats/ftrace/recording.h"

static const struct dat_ring *ring_of_cpu(const struct dat *dat, uint32_t cpu)
{
    static const struct dat_ring empty;

    array_each (ring, &dat->rings)
        if (ring->cpu == (int)cpu)
            return ring;
    return &empty;
}

/* The live header, with the symbols, the task names and the CPU count that are known by now. */
static void put_header(struct recording *recording, uint32_t cpu_count, struct buffer *out)
{
    const struct dat *dat = &recording->dat;
    const uint8_t *after_symbols = dat->kallsyms.bytes + dat->kallsyms.size;
    const uint8_t *names_size = dat->task_names.bytes - 8;
    const uint8_t *options = dat->task_names.bytes + dat->task_names.size + 4;
    struct span kallsyms = recording_kallsyms(recording);
    struct buffer names = {};

    tasks_put_lines(&recording->tasks, &names);
    put_bytes(out, dat->header.bytes, dat->kallsyms.bytes - 4 - dat->header.bytes);
    put_uint(out, kallsyms.size, 4, dat->layout.order);
    put_span(out, kallsyms);
    put_bytes(out, after_symbols, names_size - after_symbols);
    put_uint(out, names.size, 8, dat->layout.order);
    put_span(out, buffer_span(&names));
    put_uint(out, cpu_count, 4, dat->layout.order);
    put_bytes(out, options, dat->header.bytes + dat->header.size - options);
    buffer_free(&names);
}

/* `out` holds the file so far, and is left at the first ring's offset. */
static void put_ring_table(const struct dat *dat, uint32_t cpu_count, struct buffer *out)
{
    uint64_t *sizes = allocate(cpu_count, sizeof *sizes);

    array_each (ring, &dat->rings)
        sizes[ring->cpu] = ring->size;
    dat_put_ring_table(out, &(struct ring_table){dat->layout, dat->clock, cpu_count, sizes},
                       out->size);
    free(sizes);
}

static int put_file(struct recording *recording, struct output *output, struct error *err)
{
    const struct dat *dat = &recording->dat;
    uint32_t cpu_count = dat->cpu_count;

    if (recording_rename_until(recording, INT64_MAX, err))
        return -1;
    array_each (ring, &dat->rings)
        cpu_count = MAX(cpu_count, (uint32_t)ring->cpu + 1);
    put_header(recording, cpu_count, &output->buffer);
    put_ring_table(dat, cpu_count, &output->buffer);
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
        const struct dat_ring *ring = ring_of_cpu(dat, cpu);

        if (ring->size && export_range(ring->stream, 0, ring->size, output, err))
            return -1;
    }
    return 0;
}

int ftrace_export_file(const struct capture *capture, struct output *output, struct error *err)
{
    struct recording recording;
    bool failed =
        recording_open(&recording, capture, nullptr, err) || put_file(&recording, output, err);

    recording_close(&recording);
    return failed ? -1 : 0;
}
