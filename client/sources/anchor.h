/* What the server needs to tie a capture that was just made here to the wall clock. */
#pragma once

#include "formats/format.h"

/*
 * Adds "anchor" to the description of a capture, which was last written at `written_ns` or is
 * starting then. Whether the capture is of this boot is for the server to tell, once it has read
 * it.
 */
void anchor_describe(json_t *description, const struct format *, int64_t written_ns);
