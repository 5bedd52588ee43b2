/*
 * Finds the rings of a version 7 file that has lost its table of them.
 *
 * The rings follow each other by CPU, with empty ones left out. The recorded counters tell which
 * CPUs had events and how many. While the rings agree with those, they get their CPU's number; from
 * the first that does not, the events are kept without one.
 */
#include "formats/ftrace/dat_parts.h"
#include "formats/ftrace/ring.h"

static bool is_located(const struct dat *dat, const char *instance)
{
    array_each (each, &dat->instances)
        if (strcmp(each->name, instance) == 0)
            return true;
    return false;
}

/* The counters of the next ring that had events and is still to be found, or NULL. */
static const struct dat_stats *next_expected(const struct dat *dat, size_t *position)
{
    while (*position < dat->stats.count) {
        const struct dat_stats *stats = &dat->stats.items[(*position)++];

        if (stats->kept && !is_located(dat, stats->instance))
            return stats;
    }
    return nullptr;
}

/* Counts a ring's events and sets its size. A plain one ends where time starts over. */
static int measure(struct dat *dat, struct dat_ring *place, uint64_t expected, uint64_t *count,
                   struct error *err)
{
    static const struct timeline unshifted;
    struct ring_context context = {.layout = dat->layout, .timeline = &unshifted};
    struct ring ring;
    uint64_t subbuffer = place->offset;
    int found;

    ring_open(&ring, place, &context);
    for (*count = 0; (found = ring_peek(&ring, err)) > 0; ++*count) {
        bool is_boundary = !place->compression && ring.subbuffer_position != subbuffer;

        if (is_boundary && *count && (*count == expected || ring.ts < ring.ties.latest_ts))
            break;
        subbuffer = ring.subbuffer_position;
        ring_take(&ring);
    }
    place->size = (found > 0 ? ring.subbuffer_position : ring.position) - place->offset;
    ring_close(&ring);
    ring_context_clear(&context);
    return found < 0 ? -1 : 0;
}

static int read_page_size(struct dat *dat, uint64_t *page_size, struct error *err)
{
    struct span field;

    if (window_read(&dat->start, sizeof DAT_MAGIC + 3, 4, &field, err))
        return -1;
    *page_size = MAX(load_uint(field.bytes, 4, dat->layout.order), 1);
    return 0;
}

int dat_salvage(struct dat *dat, uint64_t offset, uint64_t size, enum dat_compression compression,
                struct error *err)
{
    uint64_t end = offset + size, page_size, count;
    size_t stats_position = 0;
    bool agrees = true;

    if (read_page_size(dat, &page_size, err))
        return -1;
    while ((offset = roundup(offset, page_size)) < end) {
        const struct dat_stats *stats = agrees ? next_expected(dat, &stats_position) : nullptr;
        struct dat_ring ring = {dat->file,        offset, end - offset, compression,
                                dat->layout.size, "",     CPU_UNKNOWN};

        if (measure(dat, &ring, stats ? stats->kept : 0, &count, err))
            return -1;
        offset += MAX(ring.size, 1);
        if (!count) {
            stats_position -= stats != nullptr;
            continue;
        }
        agrees = stats && (count == stats->kept || (count < stats->kept && offset >= end));
        if (agrees) {
            ring.cpu = stats->cpu;
            ring.instance = stats->instance;
        }
        if (dat_add_ring(dat, ring, err))
            return -1;
    }
    return 0;
}
