#include "formats/ftrace/symbols.h"

#include "base/search.h"

/*
 * The list gives no sizes. Anything this far past a symbol lies in a gap, such as between modules.
 */
enum { SYMBOL_MAX_BYTES = 1 << 20 };

void symbols_clear(struct symbols *symbols)
{
    free(symbols->table.items);
    map_clear(&symbols->strings, nullptr);
    arena_clear(&symbols->memory);
}

/* By address, and then in the order of the list. */
static int compare_symbols(const void *a, const void *b)
{
    const struct symbol *left = a, *right = b;
    int order = COMPARE(left->address, right->address);

    return order ? order : COMPARE(left->name.bytes, right->name.bytes);
}

/* "address type name", then "\t[module]" if there is one. */
static bool parse_symbol(struct span line, struct symbol *symbol)
{
    struct reader r = reader_over(line, ORDER_UNKNOWN);

    symbol->address = read_digits(&r, 16);
    unsigned type = read_u8(&r);

    read_u8(&r);
    const uint8_t *tab = memchr(r.next, '\t', r.left);

    symbol->name = read_span(&r, tab ? (size_t)(tab - r.next) : r.left);
    symbol->module = r.left > 3 ? span_of(r.next + 2, r.left - 3) : span_of("", 0);

    /* Hidden addresses read as zero, absolute symbols are no places, and ARM's $x marks no name. */
    return symbol->address && symbol->name.size && (type | 0x20) != 'a' &&
           *symbol->name.bytes != '$';
}

static void parse_kallsyms(struct symbols *symbols)
{
    if (symbols->load_kallsyms)
        symbols->kallsyms = symbols->load_kallsyms(symbols->source);
    struct reader r = reader_over(symbols->kallsyms, ORDER_UNKNOWN);
    struct symbol symbol;
    uint64_t previous = 0;
    bool in_order = true;

    symbols->has_table = true;
    while (r.left) {
        if (!parse_symbol(read_line(&r), &symbol) ||
            (symbol.address == previous && !symbols->prefers_last_alias))
            continue;
        in_order &= symbol.address >= previous;
        previous = symbol.address;
        *array_push(&symbols->table) = symbol;
    }
    if (!in_order)
        array_sort(&symbols->table, compare_symbols);
}

const struct symbol *symbols_find(struct symbols *symbols, uint64_t address)
{
    if (!symbols->has_table)
        parse_kallsyms(symbols);
    const struct symbol *symbol =
        search_at_most(symbols->table.items, symbols->table.count, sizeof *symbol, address);

    return symbol && address - symbol->address < SYMBOL_MAX_BYTES ? symbol : nullptr;
}

char *unescape(struct arena *arena, struct span text)
{
    struct reader r = reader_over(text, ORDER_UNKNOWN);
    char *copy = arena_allocate(arena, text.size + 1);

    for (char *next = copy; r.left; next++) {
        int c = read_u8(&r);

        if (c == '\\' && r.left) {
            c = read_u8(&r);
            c = c == 'n' ? '\n' : c == 't' ? '\t' : c == 'r' ? '\r' : c;
        }
        *next = (char)c;
    }
    return copy;
}

/* Each line is: 0xADDRESS : "string" */
static void parse_printk_formats(struct symbols *symbols)
{
    symbols->has_strings = true;
    for (struct reader lines = reader_over(symbols->printk_formats, ORDER_UNKNOWN); lines.left;) {
        struct reader r = reader_over(read_line(&lines), ORDER_UNKNOWN);

        read_span(&r, strlen("0x"));
        uint64_t address = read_digits(&r, 16);

        read_span(&r, strlen(": \""));
        if (r.left)
            map_put(&symbols->strings, address,
                    unescape(&symbols->memory, read_span(&r, r.left - 1)));
    }
}

const char *symbols_string(struct symbols *symbols, uint64_t address)
{
    if (!symbols->has_strings)
        parse_printk_formats(symbols);
    return map_get(&symbols->strings, address);
}
