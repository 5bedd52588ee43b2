#include "base/log.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

void log_line(const char *heading, const char *format, va_list arguments)
{
    struct buffer printable = {0};
    char message[1024];

    vsnprintf(message, sizeof message, format, arguments);
    put_printable(&printable, span_of_string(message));
    fprintf(stderr, "%s %s\n", heading, buffer_string(&printable));
    buffer_free(&printable);
}

void log_info(const char *format, ...)
{
    struct buffer now = {0};
    va_list arguments;

    put_rfc3339(&now, clock_now_ns(CLOCK_REALTIME));
    va_start(arguments, format);
    log_line(buffer_string(&now), format, arguments);
    va_end(arguments);
    buffer_free(&now);
}

void log_error(const char *what, const struct error *err)
{
    log_info("error: %s: %s", what, err->message);
}
