#include "base/config.h"

#include <ctype.h>
#include <ini.h>

#include "base/file.h"

enum { LINE_MAX_BYTES = 8192 };

struct config_reading {
    config_line_fn *take;
    void *context;
    struct error *err;
    bool has_failed;
};

static bool is_quoted(const char *value)
{
    return *value == '"' || *value == '\'';
}

static int check_quotes(const char *value, struct error *err)
{
    if (is_quoted(value) && (!value[1] || value[strlen(value) - 1] != *value))
        return fail(
            err, E_INVALID,
            "its quote is not closed. After a space, # and ; start a comment even in quotes");
    return 0;
}

static int on_line(void *context, const char *section, const char *key, const char *value)
{
    struct config_reading *reading = context;

    reading->has_failed = check_quotes(value, reading->err) ||
                          reading->take(reading->context, section, key, value, reading->err);
    if (reading->has_failed)
        error_prefix(reading->err, "%s", key);
    return !reading->has_failed;
}

/* A lone CR would hide the lines after a comment, and a pasted no-break space would join a path. */
static const char *regular_text(struct buffer *text)
{
    char *start = (char *)buffer_string(text);

    for (char *c = start; *c; c++) {
        if (c[0] == '\r' && c[1] != '\n')
            *c = '\n';
        else if (c[0] == '\xc2' && c[1] == '\xa0')
            c[0] = c[1] = ' ';
    }
    return start;
}

int config_read(const char *path, config_line_fn *take, void *context, struct error *err)
{
    struct config_reading reading = {take, context, err};
    struct buffer text = {};
    int status = file_read(path, &text, err), line;

    ini_allow_multiline = false;
    ini_stop_on_first_error = true;
    ini_inline_comment_prefixes = "#;";
    ini_max_line = LINE_MAX_BYTES;
    if (!status && strlen(buffer_string(&text)) != text.size) {
        status = fail(err, E_INVALID, "%s is not plain text: save it as UTF-8", path);
    } else if (!status && (line = ini_parse_string(regular_text(&text), on_line, &reading))) {
        if (!reading.has_failed)
            error_set(err, E_INVALID, "expected NAME = VALUE, a [heading] or a # comment");
        status = fail_within(err, "%s, line %d", path, line);
    }
    buffer_free(&text);
    return status;
}

char *config_resolve(const char *file, const char *value, bool is_path)
{
    int size = (int)strlen(value);

    if (is_quoted(value)) {
        value++;
        size -= 2;
    }
    bool is_relative = is_path && size && !strchr("/~", *value);

    return string_format("%.*s%.*s", is_relative ? (int)(basename(file) - file) : 0, file, size,
                         value);
}

bool parse_byte_size(const char *text, int64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    const char *end = text + strspn(text, "0123456789."), *unit = end + strspn(end, " ");
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : nullptr;
    bool is_decimal = prefix && strcasecmp(unit + 1, "B") == 0;
    char *parsed_to;
    double size = strtod(text, &parsed_to);

    for (const char *step = prefixes; prefix && step <= prefix; step++)
        size *= is_decimal ? 1000 : 1024;
    if (!prefix || parsed_to != end || end == text || size >= 0x1p62 ||
        !(is_decimal || !unit[1] || strcasecmp(unit + 1, "iB") == 0))
        return false;
    *bytes = (int64_t)size;
    return true;
}
