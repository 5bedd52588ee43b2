/* What the files that read trace.dat share with each other. */
#pragma once

#include "formats/ftrace/dat.h"

/* Reads the metadata from DAT_HEADERS to DAT_TASK_NAMES, which both versions lay out alike. */
int dat_read_metadata(struct dat *, enum dat_id, struct reader *, struct error *);

/* Reads an option that both versions lay out alike, and ignores those that it does not know. */
int dat_read_option(struct dat *, enum dat_id, struct span, struct error *);

/* Takes the clock's name from the text of trace_clock, unless one is known already. */
void dat_read_clock(struct dat *, struct span);

/* `offset` is just past the initial fields that both versions have. */
int dat_read_v6(struct dat *, size_t offset, struct error *);
int dat_read_v7(struct dat *, size_t offset, struct error *);

/* Finds the rings in a buffer section whose option was cut off. Its content starts at `offset`. */
int dat_salvage(struct dat *, uint64_t offset, uint64_t size, enum dat_compression, struct error *);
