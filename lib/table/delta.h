/* Parquet's DELTA_BINARY_PACKED encoding of 64-bit integers. */
#pragma once

#include "base/buffer.h"

/* There is at least one value. */
void delta_encode(const uint64_t *values, size_t count, struct buffer *out);

/* Reads what delta_encode() wrote for `count` values, or fails the reader. */
void delta_decode(struct reader *, uint64_t *values, size_t count);
