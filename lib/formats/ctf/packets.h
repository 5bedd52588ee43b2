/* Decodes the packets of a CTF data stream. */
#pragma once

#include "formats/ctf/metadata.h"
#include "formats/members.h"

enum { PACKET_MAX_BYTES = 512 << 20 };

/* What carries over from one packet of a stream to the next, in whatever file that is. */
struct stream_state {
    struct lane lane;
    bool has_begun;
    uint64_t sequence, discarded;
    int64_t last_end_ts;

    uint64_t position, clock; /* where the next packet is in its file, and the time before it */
    bool is_inside;           /* that packet has been begun, and the rest of it waits */
    uint64_t taken;           /* of its events */
};

struct packet_reader {
    struct metadata *metadata;
    struct table_writer *writer;
    json_t *loss;
    struct history *history; /* or NULL. Without a writer, events only go into this */
    bool is_growing;         /* what cannot be read is left for when more has come */

    /*
     * While it grows, the history is whole only before the sender's watermark, and before any event
     * that the survey could not read. Later events wait, or they might get the wrong process.
     */
    uint64_t watermark_cycles;
    int64_t unsurveyed_ts;
    bool is_ahead_of_history; /* that is why the stream has stopped */

    struct window window;
    struct cursor cursor;
    const struct stream_class *class;
    struct stream_state stream;
    struct text_pool task_names;
};

/* Start with the first three members. This begins a stream. */
void packet_reader_start(struct packet_reader *, uint64_t number);
void packet_reader_clear(struct packet_reader *);

/* Reads a packet's header and context into the cursor. Returns 1, 0 if that is no packet, or -1. */
int packet_peek(struct packet_reader *, const struct member *, uint64_t position, struct error *);

/* Adds the rest of a file to the history alone. The stream's state is of no use afterwards. */
int packets_survey(struct packet_reader *, const struct member *, struct error *);

/* Adds a file's events and its loss, from the stream's position on. */
int packets_decode(struct packet_reader *, const struct member *, struct error *);
