#include "client/output/display.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "client/output/progress.h"

enum { LOSS_ENTRIES_SHOWN = 3 };

void notice(const char *format, ...)
{
    va_list arguments;

    progress_clear();
    fflush(stdout);
    va_start(arguments, format);
    log_line("tracewell:", format, arguments);
    va_end(arguments);
}

int report_error(const char *what, const struct error *err)
{
    notice("%s failed: %s", what, err->message);
    if (err->code == E_UNAVAILABLE || err->code == E_DAMAGED)
        return EXIT_UNAVAILABLE;
    return err->code == E_INVALID ? EXIT_USAGE : EXIT_FAILURE;
}

int64_t integer_of(const json_t *value)
{
    if (json_is_real(value))
        return (int64_t)MAX(MIN(json_real_value(value), 9e18), -9e18);
    return json_is_string(value) ? strtoll(json_string_value(value), nullptr, 10)
                                 : json_integer_value(value);
}

void put_duration(struct buffer *out, int64_t ns)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"h", 3600e9}, {"min", 60e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}};
    size_t unit = 0;

    while (unit + 1 < COUNT_OF(units) && (double)ns < units[unit].ns)
        unit++;
    put_format(out, "%.4g %s", (double)ns / units[unit].ns, units[unit].name);
}

void put_plainly(struct buffer *out, const json_t *value)
{
    size_t start = out->size, index;
    const char *key;
    json_t *member;

    json_object_foreach ((json_t *)value, key, member) {
        put_string(out, out->size > start ? " " : "");
        put_printable(out, span_of_string(key));
        put_byte(out, '=');
        put_plainly(out, member);
    }
    json_array_foreach (value, index, member) {
        put_byte(out, index ? ',' : '[');
        put_plainly(out, member);
    }
    if (json_is_array(value))
        put_string(out, json_array_size(value) ? "]" : "[]");
    else if (json_is_string(value))
        put_printable(out, span_of_string(json_string_value(value)));
    else if (json_is_real(value))
        put_format(out, "%.3f", json_real_value(value));
    else if (!value || json_is_null(value))
        put_byte(out, '-');
    else if (!json_is_object(value))
        put_json(out, value, false);
}

static void put_time_if_known(struct buffer *out, const json_t *entry, const char *key)
{
    const json_t *time = json_object_get(entry, key);

    if (!time || json_is_null(time))
        return;
    put_format(out, " %s ", key);
    put_seconds(out, integer_of(time));
}

void put_loss(struct buffer *out, const json_t *entry)
{
    int64_t count = integer_of(json_object_get(entry, "count"));

    put_plainly(out, json_object_get(entry, "cause"));
    if (count)
        put_format(out, ", %" PRId64 " events", count);
    if (json_string_at(entry, "stream")) {
        put_string(out, " on ");
        put_plainly(out, json_object_get(entry, "stream"));
    }
    put_time_if_known(out, entry, "from");
    put_time_if_known(out, entry, "to");
    if (json_string_at(entry, "detail")) {
        put_string(out, ": ");
        put_plainly(out, json_object_get(entry, "detail"));
    }
}

void notice_loss(const json_t *loss)
{
    struct buffer line = {};

    for (size_t i = 0; i < MIN(json_array_size(loss), LOSS_ENTRIES_SHOWN); i++, line.size = 0) {
        put_loss(&line, json_array_get(loss, i));
        notice("warning: events are missing: %s", buffer_string(&line));
    }
    if (json_array_size(loss) > LOSS_ENTRIES_SHOWN)
        notice("warning: there are more such gaps; 'tracewell show' lists them");
    buffer_free(&line);
}

void print_json(const struct arguments *arguments, const json_t *document)
{
    const char *integers = argument(arguments, "int64");
    struct buffer line = {};

    put_json(&line, document, integers && strcmp(integers, "string") == 0);
    puts(buffer_string(&line));
    buffer_free(&line);
}
