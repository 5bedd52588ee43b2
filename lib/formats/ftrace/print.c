#include "formats/ftrace/print.h"

void print_conversion(struct kernel *kernel, const struct piece *piece, struct span payload,
                      struct buffer *out)
{
    struct evaluation on = kernel_evaluation(kernel, payload);
    struct conversion conversion = piece->conversion;
    size_t start = out->size;

    if (piece->width)
        conversion_set_width(&conversion, expression_number(piece->width, &on));
    if (piece->precision)
        conversion_set_precision(&conversion, expression_number(piece->precision, &on));
    const struct field *object =
        conversion_dereferences(&conversion) ? expression_sole_input(piece->value) : nullptr;

    if (object)
        conversion_print_object(&conversion, field_bytes(object, payload, on.order), on.order, out);
    else if (conversion.letter == 's' && expression_print(piece->value, &on, out))
        conversion_fit(&conversion, out, start);
    else
        conversion_print_value(&conversion, expression_number(piece->value, &on), &kernel->symbols,
                               out);
}

/* trace_printk() packs each integer at its own alignment, but at most 4. */
static uint64_t take_packed(struct reader *r, const uint8_t *first, size_t size)
{
    read_span(r, -(size_t)(r->next - first) % MIN(size, 4));
    return read_uint(r, size);
}

bool print_bprint_message(struct kernel *kernel, const struct event_type *type, struct span payload,
                          struct buffer *out)
{
    const char *format =
        symbols_string(&kernel->symbols, field_value(type->format, payload, kernel->order));
    struct span packed = field_bytes(type->list, payload, kernel->order);
    struct reader r = reader_over(packed, kernel->order);
    struct conversion conversion;

    if (!format)
        return false;
    while (*format) {
        format = conversion_parse(format, kernel->long_size, &conversion);
        put_span(out, conversion.literal);
        if (conversion.width == AMOUNT_FROM_ARGUMENT)
            conversion_set_width(&conversion, take_packed(&r, packed.bytes, 4));
        if (conversion.precision == AMOUNT_FROM_ARGUMENT)
            conversion_set_precision(&conversion, take_packed(&r, packed.bytes, 4));
        size_t start = out->size, size = conversion.letter == 'c' ? 1 : conversion.size;

        if (conversion.letter == 's' || conversion_dereferences(&conversion)) {
            put_string(out, read_string(&r)); /* the kernel stored the text */
            conversion_fit(&conversion, out, start);
        } else if (conversion.letter) {
            conversion_print_value(&conversion, take_packed(&r, packed.bytes, size),
                                   &kernel->symbols, out);
        }
    }
    return true;
}

struct span stack_addresses(const struct kernel *kernel, const struct event_type *type,
                            struct span payload)
{
    struct span all = field_bytes(type->list, payload, kernel->order);
    uint64_t length = type->length ? field_value(type->length, payload, kernel->order) : 0;
    uint64_t end_mark = widen(UINT64_MAX, type->list->item_size, false);
    size_t count = 0;

    for (uint64_t address; !length || count < length; count++)
        if (!(address = field_item(type->list, all, count, kernel->order)) || address == end_mark)
            break;
    return span_of(all.bytes, count * type->list->item_size);
}

static void print_symbol(struct kernel *kernel, uint64_t address, struct buffer *out)
{
    static const struct conversion as_symbol = {.letter = 'p', .extension = "s", .size = 8};

    conversion_print_value(&as_symbol, address, &kernel->symbols, out);
}

static void print_stack(struct kernel *kernel, const struct event_type *type, struct span payload,
                        struct buffer *out)
{
    struct span addresses = stack_addresses(kernel, type, payload);

    put_string(out, "<stack trace >");
    for (size_t i = 0; i < addresses.size / type->list->item_size; i++) {
        uint64_t address = field_item(type->list, addresses, i, kernel->order);

        put_string(out, "\n=> ");
        print_symbol(kernel, address, out);
        put_string(out, " (");
        put_hex(out, address);
        put_byte(out, ')');
    }
}

static void print_field(const struct field *field, struct span bytes, enum byte_order order,
                        struct buffer *out)
{
    if (field->is_text) {
        put_span(out, span_to_nul(bytes));
        return;
    }
    for (size_t i = 0; i < bytes.size / field->item_size; i++) {
        uint64_t item = field_item(field, bytes, i, order);

        put_string(out, i ? "," : "");
        put_string(out, field->is_address ? "0x" : "");
        if (field->is_signed)
            put_signed_decimal(out, (int64_t)item);
        else
            (field->is_address ? put_hex : put_decimal)(out, item);
    }
}

static void print_fields(const struct kernel *kernel, const struct event_type *type,
                         struct span payload, struct buffer *out)
{
    size_t start = out->size;

    array_each (field, &type->fields) {
        if (field->is_common)
            continue;
        put_string(out, out->size > start ? " " : "");
        put_string(out, field->name);
        put_byte(out, '=');
        print_field(field, field_bytes(field, payload, kernel->order), kernel->order, out);
    }
}

void print_event(struct kernel *kernel, const struct event_type *type, struct span payload,
                 struct buffer *out)
{
    if (type->role == ROLE_STACK) {
        print_stack(kernel, type, payload, out);
        return;
    }
    if (!type->is_printable)
        print_fields(kernel, type, payload, out);
    array_each (piece, &type->pieces) {
        if (piece->conversion.literal.size)
            put_span(out, piece->conversion.literal);
        if (!piece->value)
            continue;
        bool is_message =
            type->role == ROLE_BPRINT && expression_field(piece->value) == type->format;

        if (!is_message || !print_bprint_message(kernel, type, payload, out))
            print_conversion(kernel, piece, payload, out);
    }
}
