/* The recording kernel's names for addresses: kallsyms, and the strings of printk_formats. */
#pragma once

#include "base/text.h"

struct symbol {
    uint64_t address;         /* first, for search_at_most() */
    struct span name, module; /* the module is empty in the kernel proper */
};

/* Start with the two texts, which must outlast this. Each is parsed when it is first needed. */
struct symbols {
    struct span kallsyms, printk_formats;
    bool prefers_last_alias; /* as perf does; the kernel prefers the first */

    /* If set, this gives `kallsyms` when that is first needed. */
    struct span (*load_kallsyms)(void *source);
    void *source;

    bool has_table, has_strings;
    ARRAY(struct symbol) table;
    struct map strings;
    struct arena memory;
};

void symbols_clear(struct symbols *);

/* The symbol that holds the address, or NULL. */
const struct symbol *symbols_find(struct symbols *, uint64_t address);

/* The string at the address, or NULL. */
const char *symbols_string(struct symbols *, uint64_t address);

/* A copy of the inside of a C string literal, with its escapes resolved. */
char *unescape(struct arena *, struct span);
