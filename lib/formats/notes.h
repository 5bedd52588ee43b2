/* Notes: what a live trace's sender knows and its tracer does not, such as loss on the way. */
#pragma once

#include "formats/format.h"

/* As format->decode(), and adds what the sender's notes say to the summary. */
int decode_with_notes(const struct format *, const struct capture *, json_t *summary,
                      struct table_writer *, struct error *);

/* Whether the notes count a ring's overruns, so that the ring's own marks would count twice. */
bool notes_count_overruns(const json_t *summary);
