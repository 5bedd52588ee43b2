/* What the files that read ELF share. */
#pragma once

#include "symbols/elf_file.h"

/* The section, if it exists and has content in this file; otherwise NULL. */
Elf_Scn *elf_section(const struct elf_file *, const char *name, GElf_Shdr *);

/*
 * Fills binary->functions from a symbol table and the PLT of `file`. Names are kept in the arena.
 */
void elf_read_functions(const struct elf_file *file, const struct elf_file *with_table,
                        const char *table, struct binary *, struct arena *);
