/* Decodes the files of a live trace, each from where the checkpoint left it. */
#pragma once

#include "formats/ctf/packets.h"

struct growth {
    const struct capture *capture;
    json_t *checkpoint;
    int64_t held_at; /* the time of the earliest event that may have come and cannot be read yet */
};

/* growth_finish() is needed in any case. */
struct growth growth_start(const struct capture *, const json_t *summary);

/* Puts the checkpoint and the watermark in the summary. */
void growth_finish(struct growth *, json_t *summary);

bool growth_has_news(const struct growth *, const struct member *);

/* Starts the reader where the file was left. */
void growth_resume(const struct growth *, struct packet_reader *, const struct member *);

/* Adds the file's new events, as far as they are whole and the metadata describes them. */
int growth_decode(struct growth *, struct packet_reader *, const struct member *, struct error *);

/* Passes over a file whose metadata cannot be read. That is loss only once no more can come. */
void growth_skip(struct growth *, json_t *loss, const struct member *, const char *why);
