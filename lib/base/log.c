#include "base/log.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"

void log_line(const char *heading, const char *format, va_list arguments)
{
    struct buffer printable = {};
    char message[1024];

    vsnprintf(message, sizeof message, format, arguments);
    put_printable(&printable, span_of_string(message));
    fprintf(stderr, "%s %s\n", heading, buffer_string(&printable));
    buffer_free(&printable);
}

enum { REPEAT_MS = 10000 };

static bool is_json;

void log_as_json()
{
    is_json = true;
}

/* Takes the details, which may be NULL. */
static void write_entry(const char *level, const char *message, json_t *details)
{
    struct buffer line = {}, printable = {};
    int64_t now = clock_now_ns(CLOCK_REALTIME);

    if (is_json) {
        json_t *entry = json_pack("{so ss so}", "time", json_time(now), "level", level, "message",
                                  json_text(span_of_string(message)));

        json_object_update_missing(entry, details);
        put_json(&printable, entry, false);
        json_decref(entry);
    } else {
        put_rfc3339(&line, now);
        put_format(&line, " %s%s", strcmp(level, "error") == 0 ? "error: " : "", message);
        if (details) {
            put_byte(&line, ' ');
            put_json(&line, details, false);
        }
        put_printable(&printable, buffer_span(&line));
    }
    fprintf(stderr, "%s\n", buffer_string(&printable));
    buffer_free(&line);
    buffer_free(&printable);
    json_decref(details);
}

void log_event(const char *message, json_t *details)
{
    write_entry("info", message, details);
}

void log_info(const char *format, ...)
{
    char message[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    write_entry("info", message, nullptr);
}

void log_error(const char *what, const struct error *err)
{
    static thread_local char last[2 * sizeof err->message];
    static thread_local int64_t last_ms;
    char message[sizeof last];

    snprintf(message, sizeof message, "%s: %s", what, err->message);
    if (strcmp(message, last) == 0 && clock_steady_ms() - last_ms < REPEAT_MS)
        return;
    memcpy(last, message, sizeof last);
    last_ms = clock_steady_ms();
    write_entry("error", message,
                is_json ? json_pack("{ss}", "code", error_name(err->code)) : nullptr);
}
