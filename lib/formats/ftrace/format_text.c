#include "formats/ftrace/format_text.h"

#include <ctype.h>

enum { MAX_FIELDS = 1024 };

/* Such as "unsigned long args[6]" or "__data_loc char[] name". */
struct declaration {
    const char *type, *name;
    bool is_array;
    unsigned long length; /* or 0 if it is not a plain number */
};

static bool is_integer_size(size_t size)
{
    return size && size <= 8 && powerof2(size);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static struct declaration parse_declaration(char *text, struct arena *arena)
{
    struct declaration declared = {text + strspn(text, " "), .is_array = strchr(text, '[')};
    char *end = text + strlen(text), *bracket, *name;

    while (end > text && end[-1] == ']' && (bracket = memrchr(text, '[', end - text))) {
        declared.length = strtoul(bracket + 1, &end, 0);
        declared.length = *end == ']' ? declared.length : 0;
        end = bracket;
    }
    for (name = end; name > text && (isalnum((unsigned char)name[-1]) || name[-1] == '_');)
        name--;
    declared.name = arena_copy(arena, name, end - name);
    *name = 0;
    return declared;
}

static enum field_shape shape_of(const struct declaration *declared, size_t size)
{
    if (is_integer_size(size) && starts_with(declared->type, "__data_loc"))
        return FIELD_DATA_LOC;
    if (is_integer_size(size) && starts_with(declared->type, "__rel_loc"))
        return FIELD_REL_LOC;
    if (size == 0)
        return FIELD_TAIL;
    return declared->is_array || !is_integer_size(size) ? FIELD_ARRAY : FIELD_SCALAR;
}

static void apply_type(struct field *field, const struct declaration *declared, size_t long_size)
{
    const char *type = declared->type;

    field->shape = shape_of(declared, field->size);
    size_t item_size = field->shape == FIELD_SCALAR ? field->size : c_type_size(type, long_size);

    /* Only as a last resort: some kernels state an array's length wrongly, but never its size. */
    if (!item_size && field->shape == FIELD_ARRAY && declared->length)
        item_size = field->size / declared->length;
    field->item_size = is_integer_size(item_size) ? item_size : 1;
    field->is_address = strchr(type, '*') && field->item_size >= 4;
    field->is_signed &= !field->is_address;
    field->is_text = field->shape != FIELD_SCALAR && field->item_size == 1 &&
                     strstr(type, "char") && !strstr(type, "unsigned");
}

static bool read_attribute(const char *attributes, const char *label, uint32_t *value)
{
    const char *found = strstr(attributes, label);
    unsigned long long number = found ? strtoull(found + strlen(label), nullptr, 10) : 0;

    *value = number;
    return found && number <= INT32_MAX;
}

/* "DECLARATION; offset:N; size:N; signed:N;", of which old kernels leave out the last. */
static bool parse_field(char *text, size_t long_size, struct arena *arena, struct field *field)
{
    struct declaration declared = parse_declaration(strsep(&text, ";"), arena);
    uint32_t is_signed;

    if (!text || !*declared.name || !read_attribute(text, "offset:", &field->offset) ||
        !read_attribute(text, "size:", &field->size))
        return false;
    field->name = declared.name;
    field->is_signed = read_attribute(text, "signed:", &is_signed) && is_signed;
    apply_type(field, &declared, long_size);
    return true;
}

/* An empty line ends the fields that all events have. */
bool format_text_parse(struct span text, size_t long_size, struct arena *arena,
                       struct format_description *format)
{
    char *rest = arena_copy(arena, text.bytes, text.size), *line = strsep(&rest, "\n");
    bool is_common = true;

    *format = (struct format_description){.print_format = ""};
    if (!starts_with(line, "name: "))
        return false;
    format->name = line + strlen("name: ");
    while (rest && !starts_with(rest, "print fmt:")) {
        line = strsep(&rest, "\n");
        line += strspn(line, " \t");
        is_common &= *line != 0;
        if (!starts_with(line, "field") || format->fields.count == MAX_FIELDS)
            continue;
        struct field *field = array_push(&format->fields);

        field->is_common = is_common;
        if (!strsep(&line, ":") || !line || !parse_field(line, long_size, arena, field))
            return false;
    }
    if (rest)
        format->print_format = rest + strlen("print fmt:");
    return *format->name && format->fields.count;
}
