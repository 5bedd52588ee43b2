/*
 * An extent says where one trace's frames are in one segment. For each stream it has the name, its
 * content, byte order and word size, a count, and for each frame its place: all as varints.
 */
#pragma once

#include "store/frame_index.h"

/* The frames are all in one segment. Returns the room that they take there. */
uint64_t extent_encode(const struct trace_index *, struct buffer *out);

/* Appends the frames to their streams. */
void extent_decode(struct span, uint64_t segment, uint32_t turn, struct trace_index *);
