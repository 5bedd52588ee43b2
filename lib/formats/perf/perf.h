/* perf.data: files and pipes. */
#pragma once

#include "formats/format.h"

extern const struct format perf_format;

/* Whether a file that starts with these bytes is what `perf record -o -` writes. */
bool perf_is_pipe(struct span start);
