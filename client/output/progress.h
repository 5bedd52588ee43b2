/* One line of progress on standard error, shown only if that is a terminal. */
#pragma once

#include <stdint.h>

/* `total_bytes` is 0 where it is not known. It redraws a few times a second at most. */
void progress_show(const char *what, uint64_t done_bytes, uint64_t total_bytes);

/* Takes the line away, so that something else can be printed. */
void progress_clear();
