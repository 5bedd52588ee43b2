#include "base/json.h"

#include <math.h>

#include "base/clock.h"
#include "base/text.h"

json_t *json_text(struct span span)
{
    struct buffer repaired = {};

    put_utf8(&repaired, span);
    json_t *text = json_stringn_nocheck(buffer_string(&repaired), repaired.size);

    buffer_free(&repaired);
    return text;
}

json_t *json_time(int64_t ns)
{
    struct buffer text = {};

    put_rfc3339(&text, ns);
    json_t *time = json_string(buffer_string(&text));

    buffer_free(&text);
    return time;
}

const char *json_string_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

int64_t json_integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

json_t *json_parse_object(struct span span, const char *what, struct error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct reader r = reader_over(span, ORDER_UNKNOWN);
    json_error_t problem;

    if (span_starts_with(span, span_of_string(byte_order_mark)))
        read_span(&r, strlen(byte_order_mark));
    json_t *object = json_loadb((const char *)r.next, r.left, JSON_REJECT_DUPLICATES, &problem);

    if (json_is_object(object))
        return object;
    if (object)
        error_set(err, E_INVALID, "%s must be a JSON object", what);
    else
        error_set(err, E_INVALID, "%s is not valid UTF-8 JSON: line %d, column %d: %s", what,
                  problem.line, problem.column, problem.text);
    json_decref(object);
    return nullptr;
}

static bool has_word(const char *words, const char *word)
{
    for (size_t size; *words; words += size + (words[size] == ' ')) {
        size = strcspn(words, " ");
        if (span_equal(span_of(words, size), span_of_string(word)))
            return true;
    }
    return false;
}

int json_check_keys(json_t *object, const char *known, const char *what, struct error *err)
{
    const char *key;
    json_t *value;

    json_object_foreach (object, key, value)
        if (!has_word(known, key))
            return fail(err, E_INVALID, "unknown %s \"%s\" (known: %s)", what, key, known);
    return 0;
}

json_t *json_from_error(const struct error *err)
{
    return json_pack("{ss so}", "code", error_name(err->code), "message",
                     json_text(span_of_string(err->message)));
}

int json_to_error(const json_t *object, struct error *err)
{
    const char *message = json_string_at(object, "message");

    return fail(err, error_named(json_string_at(object, "code")), "%s",
                message ? message : "an error without a message");
}

static json_t *with_quoted_integers(json_t *value)
{
    const char *key;
    size_t index;
    json_t *member;

    if (json_is_integer(value))
        return json_sprintf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    json_t *copy = json_copy(value);

    json_object_foreach (value, key, member)
        json_object_set_new(copy, key, with_quoted_integers(member));
    json_array_foreach (value, index, member)
        json_array_set_new(copy, index, with_quoted_integers(member));
    return copy;
}

static int put_dumped(const char *bytes, size_t size, void *out)
{
    put_bytes(out, bytes, size);
    return 0;
}

void put_json(struct buffer *out, const json_t *value, bool quote_integers)
{
    json_t *quoted = quote_integers ? with_quoted_integers((json_t *)value) : nullptr;

    json_dump_callback(quoted ? quoted : value, put_dumped, out, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(quoted);
}

void put_json_string(struct buffer *out, struct span text)
{
    uint8_t *start = buffer_reserve(out, 6 * text.size + 2), *next = start;

    *next++ = '"';
    for (size_t i = 0; i < text.size; i++) {
        uint8_t c = text.bytes[i];

        if (c >= ' ' && c != '"' && c != '\\') {
            *next++ = c;
        } else if (c >= ' ' || c == '\n') {
            *next++ = '\\';
            *next++ = c == '\n' ? 'n' : c;
        } else {
            next = mempcpy(next, c < 16 ? "\\u000" : "\\u001", 5);
            *next++ = "0123456789abcdef"[c & 15];
        }
    }
    *next++ = '"';
    out->size += next - start;
}

void put_json_real(struct buffer *out, double real)
{
    if (isfinite(real))
        put_format(out, "%.17g", real);
    else
        put_string(out, isnan(real) ? "\"NaN\"" : real < 0 ? "\"-Infinity\"" : "\"Infinity\"");
}
