/*
 * Reads a file less any outer gzip or zstd. It calls zlib and zstd itself because libarchive's gzip
 * reader does not check the CRC, and would pass a damaged capture on as a good one.
 */
#pragma once

#include "base/buffer.h"

/* Reads up to `size` bytes. Returns how many, 0 at the end, or -1. */
typedef ssize_t input_fn(void *context, void *bytes, size_t size, struct error *);

struct unwrapper;

struct unwrapper *unwrapper_new(input_fn *, void *context);
void unwrapper_free(struct unwrapper *);

/* Appends `size` plain bytes, or fewer at the end. */
int unwrapper_read(struct unwrapper *, size_t size, struct buffer *, struct error *);
