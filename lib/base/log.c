#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

void log_info(const char *format, ...)
{
    struct buffer line = {0};
    char message[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    put_rfc3339(&line, clock_now_ns(CLOCK_REALTIME));
    put_byte(&line, ' ');
    put_printable(&line, span_of_string(message));
    put_byte(&line, '\n');
    fputs(buffer_string(&line), stderr);
    buffer_free(&line);
}

void log_error(const char *what, const struct error *err)
{
    log_info("error: %s: %s", what, err->message);
}
