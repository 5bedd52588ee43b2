#include "client/output/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

enum { REDRAW_MS = 100, BAR_WIDTH = 24, NAME_MAX_BYTES = 28 };

static int64_t drawn_at_ms; /* or 0 while no line is shown */

void progress_show(const char *what, uint64_t done_bytes, uint64_t total_bytes)
{
    struct buffer line = {};

    if (clock_steady_ms() - drawn_at_ms < REDRAW_MS || !isatty(STDERR_FILENO))
        return;
    drawn_at_ms = clock_steady_ms();
    put_printable(&line, span_of(what, strnlen(what, NAME_MAX_BYTES)));
    if (total_bytes) {
        size_t percent = 100 * MIN(done_bytes, total_bytes) / total_bytes,
               filled = percent * BAR_WIDTH / 100;

        put_string(&line, " [");
        put_repeated(&line, '#', filled);
        put_repeated(&line, ' ', BAR_WIDTH - filled);
        put_format(&line, "] %3zu%%", percent);
    }
    fprintf(stderr, "\r%s  %.1f MB\033[K", buffer_string(&line), (double)done_bytes / 1e6);
    buffer_free(&line);
}

void progress_clear()
{
    if (drawn_at_ms)
        fputs("\r\033[K", stderr);
    drawn_at_ms = 0;
}
