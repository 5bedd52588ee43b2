#include "formats/ftrace/kernel.h"

#include "formats/ftrace/format_text.h"

struct format_text {
    const char *system;
    struct span text;
};

/* A kernel has thousands of formats and a capture uses few, so this reads only "ID: n". */
void kernel_add_format(struct kernel *kernel, const char *system, struct span text)
{
    struct reader r = reader_over(text, ORDER_UNKNOWN);
    struct format_text *format = arena_allocate(&kernel->memory, sizeof *format);

    *format = (struct format_text){system, text};
    read_line(&r);
    if (span_equal(read_span(&r, 4), span_of_string("ID: ")))
        map_put(&kernel->formats, read_digits(&r, 10), format);
}

static void free_type(void *item)
{
    struct event_type *type = item;

    free(type->fields.items);
    free(type->all_fields);
    free(type->pieces.items);
    free(type);
}

void kernel_clear(struct kernel *kernel)
{
    symbols_clear(&kernel->symbols);
    map_clear(&kernel->formats, nullptr);
    map_clear(&kernel->types, free_type);
    arena_clear(&kernel->memory);
}

static const char *keep(struct kernel *kernel, const char *string)
{
    return arena_copy(&kernel->memory, string, strlen(string));
}

static struct field *own_field(struct event_type *type, const char *name)
{
    return (struct field *)fields_find(&type->fields, name);
}

static void assign_role(struct event_type *type)
{
    struct field *caller = own_field(type, "caller"), *buf = own_field(type, "buf");

    if (strcmp(type->system, "ftrace") != 0)
        return;
    if (caller &&
        strstr(type->name, "_stack")) { /* declared as eight, stored as many as there are */
        type->role = ROLE_STACK;
        caller->shape = FIELD_TAIL;
        caller->is_address = true;
        type->list = caller;
        type->length = own_field(type, "size");
    } else if (buf && strcmp(type->name, "bprint") == 0 &&
               (type->format = own_field(type, "fmt"))) {
        type->role = ROLE_BPRINT;
        type->list = buf;
    } else if (buf && strcmp(type->name, "print") == 0) {
        type->role = ROLE_MARKER;
    }
}

/* The scheduler's events name tasks in pairs such as next_comm and next_pid. */
static void find_named_tasks(struct event_type *type)
{
    array_each (field, &type->fields) {
        const char *suffix = strstr(field->name, "comm");

        if (!field->is_text || !suffix || suffix[4] ||
            type->named_task_count == COUNT_OF(type->named_tasks))
            continue;
        char *tid_name = string_format("%.*spid", (int)(suffix - field->name), field->name);

        type->named_tasks[type->named_task_count].name = field;
        if ((type->named_tasks[type->named_task_count].tid = fields_find(&type->fields, tid_name)))
            type->named_task_count++;
        free(tid_name);
    }
}

/* How a field is printed says more than its type does: %p is an address and %s is text. */
static void refine_field(struct event_type *type, const struct piece *piece)
{
    const struct field *printed = expression_field(piece->value);
    struct field *field = printed ? own_field(type, printed->name) : nullptr;

    if (!field)
        return;
    if (field->shape == FIELD_SCALAR && piece->conversion.letter == 'p' && !field->is_signed &&
        !conversion_dereferences(&piece->conversion))
        field->is_address = true;
    if (field->shape != FIELD_SCALAR && piece->conversion.letter == 's' && field->item_size == 1)
        field->is_text = true;
}

static bool compile_print_format(struct kernel *kernel, struct event_type *type, const char *text)
{
    struct print_parser parser = {text, &type->fields, kernel->long_size, &kernel->memory};
    const char *format = print_parser_format(&parser);

    while (format && *format) {
        struct piece *piece = array_push(&type->pieces);
        const struct conversion *conversion = &piece->conversion;

        format = conversion_parse(format, kernel->long_size, &piece->conversion);
        if ((conversion->width == AMOUNT_FROM_ARGUMENT &&
             !(piece->width = print_parser_argument(&parser))) ||
            (conversion->precision == AMOUNT_FROM_ARGUMENT &&
             !(piece->precision = print_parser_argument(&parser))) ||
            (conversion->letter && !(piece->value = print_parser_argument(&parser))))
            return false;
    }
    return format;
}

/* A column that comes from a field has its name in its path. */
static void keep_mentioned_fields(struct event_type *type, const char *columns)
{
    static const char common[] = "common_";
    struct fields kept = {};

    array_each (field, &type->fields) {
        bool has_prefix = strncmp(field->name, common, strlen(common)) == 0;

        if (strstr(columns, field->name + (has_prefix ? strlen(common) : 0)))
            *array_push(&kept) = *field;
    }
    type->all_fields = type->fields.items;
    type->fields = kept;
}

static struct event_type *parse(struct kernel *kernel, const struct format_text *format)
{
    struct format_description described;

    if (!format_text_parse(format->text, kernel->long_size, &kernel->memory, &described)) {
        free(described.fields.items);
        return nullptr;
    }
    struct event_type *type = allocate(1, sizeof *type);

    *type = (struct event_type){format->system, described.name, format->text,
                                .fields = described.fields};
    assign_role(type);
    if (!(type->is_printable = compile_print_format(kernel, type, described.print_format)))
        type->pieces.count = 0;
    array_each (piece, &type->pieces)
        if (piece->value)
            refine_field(type, piece);
    if (strcmp(type->system, "sched") == 0)
        find_named_tasks(type);
    if (kernel->columns && type->role == ROLE_PLAIN)
        keep_mentioned_fields(type, kernel->columns);
    return type;
}

static struct event_type *make_unknown(struct kernel *kernel, unsigned id)
{
    char *text = string_format("name: id_%u\nID: %u\nformat:\n"
                               "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
                               "\tfield:u8 payload[];\toffset:8;\tsize:0;\tsigned:0;\n\n"
                               "print fmt: \"%%ph\", REC->payload\n",
                               id, id);
    struct format_text format = {"unknown", span_of_string(keep(kernel, text))};

    free(text);
    return allocated(parse(kernel, &format));
}

struct event_type *kernel_parse_type(struct kernel *kernel, unsigned id)
{
    const struct format_text *format = map_get(&kernel->formats, id);
    struct event_type *type = format ? parse(kernel, format) : nullptr;

    type = type ? type : make_unknown(kernel, id);
    map_put(&kernel->types, id, type);
    return type;
}
