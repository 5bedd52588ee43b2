/* ELF files, and taking from them what a struct binary holds. */
#pragma once

#include <gelf.h>

#include "symbols/binary.h"

/* All zeros is none. */
struct elf_file {
    Elf *elf;
    int fd;
    struct symbol_key key; /* empty if it has no build id */
};

/* It takes only a regular file, and never blocks on another kind. */
int elf_file_open(struct elf_file *, const char *path, struct error *);
/* The bytes must outlast it. */
int elf_file_open_memory(struct elf_file *, void *bytes, size_t size, struct error *);
void elf_file_close(struct elf_file *);

/* The name in .gnu_debuglink, or NULL. */
const char *elf_file_debug_link(const struct elf_file *);

/* The grades that elf_file_extract() would give, as a short string. It is cheap. */
void elf_file_grades(const struct elf_file *, const struct elf_file *debug, char grades[3]);

/* Appends the stored form. `debug` is the separate debug file, or all zeros. */
void elf_file_extract(const struct elf_file *, const struct elf_file *debug, struct buffer *);
