#include "formats/ftrace/kernel.h"

#include <event-parse.h>
#include <pthread.h>

enum { MAX_FIELDS = 1024 };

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
    free(type->pieces.items);
    free(type);
}

void kernel_clear(struct kernel *kernel)
{
    symbols_clear(&kernel->symbols);
    map_clear(&kernel->formats, NULL);
    map_clear(&kernel->types, free_type);
    arena_clear(&kernel->memory);
}

static const char *keep(struct kernel *kernel, const char *string)
{
    return arena_copy(&kernel->memory, string, strlen(string));
}

static bool is_integer_size(size_t size)
{
    return size && size <= 8 && powerof2(size);
}

static enum field_shape shape_of(const struct tep_format_field *parsed)
{
    if ((parsed->flags & TEP_FIELD_IS_DYNAMIC) && is_integer_size(parsed->size))
        return parsed->flags & TEP_FIELD_IS_RELATIVE ? FIELD_REL_LOC : FIELD_DATA_LOC;
    if (parsed->size == 0)
        return FIELD_TAIL;
    if ((parsed->flags & TEP_FIELD_IS_ARRAY) || !is_integer_size(parsed->size))
        return FIELD_ARRAY;
    return FIELD_SCALAR;
}

static void add_field(struct kernel *kernel, struct event_type *type,
                      const struct tep_format_field *parsed, bool is_common)
{
    struct field field = {keep(kernel, parsed->name), shape_of(parsed), parsed->offset,
                          parsed->size, .is_common = is_common};
    size_t item_size =
        field.shape == FIELD_SCALAR ? field.size : c_type_size(parsed->type, kernel->long_size);

    /* Only as a last resort: some kernels state an array's length wrongly, but never its size. */
    if (!item_size && field.shape == FIELD_ARRAY && parsed->arraylen)
        item_size = field.size / parsed->arraylen;
    field.item_size = is_integer_size(item_size) ? item_size : 1;
    field.is_address = strchr(parsed->type, '*') && field.item_size >= 4;
    field.is_signed = (parsed->flags & TEP_FIELD_IS_SIGNED) && !field.is_address;
    field.is_text = field.shape != FIELD_SCALAR && field.item_size == 1 &&
                    strstr(parsed->type, "char") && !strstr(parsed->type, "unsigned");
    if (type->fields.count < MAX_FIELDS)
        *array_push(&type->fields) = field;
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

static bool take_argument(struct kernel *kernel, struct event_type *type,
                          const struct tep_print_arg **arguments, const struct expression **taken)
{
    if (!*arguments)
        return false;
    *taken = expression_compile(*arguments, &type->fields, kernel->long_size, &kernel->memory);
    *arguments = (*arguments)->next;
    return *taken;
}

/* How a field is printed says more than its type does: %p is an address and %s is text. */
static void refine_field(struct event_type *type, const struct piece *piece)
{
    const struct field *printed = expression_field(piece->value);
    struct field *field = printed ? own_field(type, printed->name) : NULL;

    if (!field)
        return;
    if (field->shape == FIELD_SCALAR && piece->conversion.letter == 'p' && !field->is_signed &&
        !conversion_dereferences(&piece->conversion))
        field->is_address = true;
    if (field->shape != FIELD_SCALAR && piece->conversion.letter == 's' && field->item_size == 1)
        field->is_text = true;
}

static bool compile_print_format(struct kernel *kernel, struct event_type *type,
                                 const struct tep_print_fmt *parsed)
{
    const char *format = unescape(&kernel->memory, span_of_string(parsed->format));
    const struct tep_print_arg *arguments = parsed->args;

    while (*format) {
        struct piece piece = {0};
        const struct conversion *conversion = &piece.conversion;

        format = conversion_parse(format, kernel->long_size, &piece.conversion);
        if ((conversion->width == AMOUNT_FROM_ARGUMENT &&
             !take_argument(kernel, type, &arguments, &piece.width)) ||
            (conversion->precision == AMOUNT_FROM_ARGUMENT &&
             !take_argument(kernel, type, &arguments, &piece.precision)) ||
            (conversion->letter && !take_argument(kernel, type, &arguments, &piece.value)))
            return false;
        if (piece.value)
            refine_field(type, &piece);
        *array_push(&type->pieces) = piece;
    }
    return true;
}

static struct event_type *convert(struct kernel *kernel, const struct format_text *format,
                                  const struct tep_event *parsed)
{
    struct event_type *type = allocate(1, sizeof *type);
    const struct tep_format_field *field;

    type->system = format->system;
    type->name = keep(kernel, parsed->name);
    type->definition = format->text;
    for (field = parsed->format.common_fields; field; field = field->next)
        add_field(kernel, type, field, true);
    for (field = parsed->format.fields; field; field = field->next)
        add_field(kernel, type, field, false);
    assign_role(type);
    type->is_printable = !(parsed->flags & TEP_EVENT_FL_FAILED) && parsed->print_fmt.format &&
                         compile_print_format(kernel, type, &parsed->print_fmt);
    if (!type->is_printable)
        type->pieces.count = 0;
    if (strcmp(type->system, "sched") == 0)
        find_named_tasks(type);
    return type;
}

static struct event_type *parse(struct kernel *kernel, const struct format_text *format)
{
    struct tep_handle *parser = allocated(tep_alloc());
    struct tep_event *parsed = NULL;
    struct event_type *type = NULL;

    tep_set_loglevel(TEP_LOG_NONE);
    tep_set_long_size(parser, (int)kernel->long_size);

    /*
     * Under the system "ftrace" it would put the fields in place of the print format's arguments.
     */
    enum tep_errno status = tep_parse_format(parser, &parsed, (const char *)format->text.bytes,
                                             format->text.size, "any");

    if (parsed && (status == TEP_ERRNO__SUCCESS || status == TEP_ERRNO__READ_PRINT_FAILED))
        type = convert(kernel, format, parsed);
    tep_free(parser);
    return type;
}

static struct event_type *parse_fields_only(struct kernel *kernel, const struct format_text *format)
{
    const uint8_t *end = memmem(format->text.bytes, format->text.size, "\nprint fmt:", 11);
    struct buffer text = {0};

    if (!end)
        return NULL;
    put_bytes(&text, format->text.bytes, end - format->text.bytes);
    put_string(&text, "\nprint fmt: \"\"\n");
    struct event_type *type =
        parse(kernel, &(struct format_text){format->system, buffer_span(&text)});

    if (type) {
        type->definition = format->text;
        type->is_printable = false;
    }
    buffer_free(&text);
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
    static pthread_mutex_t parser_lock =
        PTHREAD_MUTEX_INITIALIZER; /* libtraceevent has global state */
    const struct format_text *format = map_get(&kernel->formats, id);

    pthread_mutex_lock(&parser_lock);
    struct event_type *type = format ? parse(kernel, format) : NULL;

    if (!type && format)
        type = parse_fields_only(kernel, format);
    if (!type)
        type = make_unknown(kernel, id);
    pthread_mutex_unlock(&parser_lock);
    map_put(&kernel->types, id, type);
    return type;
}
