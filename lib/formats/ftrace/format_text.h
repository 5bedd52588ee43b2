/* Reads an event's format file, as tracefs has it. */
#pragma once

#include "formats/ftrace/field.h"

/* Its strings are in the arena. The caller frees fields.items, even on failure. */
struct format_description {
    const char *name;
    struct fields fields;
    const char *print_format; /* with its arguments, as C; or "" */
};

/* Returns false if the name or any field makes no sense. */
bool format_text_parse(struct span text, size_t long_size, struct arena *,
                       struct format_description *);
