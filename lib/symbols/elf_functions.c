/*
 * An ELF file's functions, one name for each address, chosen as perf chooses so that reports agree.
 */
#include "symbols/elf_parts.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

struct candidate {
    struct function function;
    unsigned binding;
    uint64_t section_end;
};

struct candidates {
    struct candidate *items;
    size_t count, capacity;
};

/* C++ and Rust names are given without their parameters and hashes. */
static struct span readable(const char *name, const char *suffix, struct arena *names)
{
    char *demangled = name[0] == '_' && (name[1] == 'Z' || name[1] == 'R')
                          ? cplus_demangle(name, DMGL_AUTO)
                          : nullptr;
    const char *shown = demangled ? demangled : name;
    char *kept = arena_allocate(names, strlen(shown) + strlen(suffix) + 1);

    stpcpy(stpcpy(kept, shown), suffix);
    free(demangled);
    return span_of_string(kept);
}

static void read_table(const struct elf_file *file, const char *name, struct candidates *found,
                       struct arena *names)
{
    GElf_Shdr table, section, text;
    Elf_Data *symbols = elf_getdata(elf_section(file, name, &table), nullptr);
    GElf_Ehdr header = {};
    GElf_Sym symbol;

    gelf_getehdr(file->elf, &header);
    size_t only_section =
        header.e_type == ET_REL ? elf_ndxscn(elf_section(file, ".text", &text)) : 0;

    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        const char *raw = elf_strptr(file->elf, table.sh_link, symbol.st_name);
        unsigned type = GELF_ST_TYPE(symbol.st_info);

        if (!raw || !*raw || *raw == '$' ||
            (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
            symbol.st_shndx >= SHN_LORESERVE || (only_section && symbol.st_shndx != only_section) ||
            !gelf_getshdr(elf_getscn(file->elf, symbol.st_shndx), &section) ||
            !(section.sh_flags & SHF_EXECINSTR))
            continue;
        uint64_t address =
            symbol.st_value & ~(header.e_machine == EM_ARM ? UINT64_C(1) : 0); /* Thumb's bit */

        *array_push(found) = (struct candidate){{address, symbol.st_size, readable(raw, "", names)},
                                                GELF_ST_BIND(symbol.st_info),
                                                section.sh_addr + section.sh_size};
    }
}

/* On these machines the stubs are of one size, in the order of their slots in the GOT. */
static void read_plt(const struct elf_file *file, struct candidates *found, struct arena *names)
{
    static const struct {
        unsigned machine, header_size, stub_size, slots_before;
    } layouts[] = {{EM_X86_64, 16, 16, 3}, {EM_AARCH64, 32, 16, 3}, {EM_S390, 32, 32, 3}};
    GElf_Shdr relocations, table, plt, got;
    GElf_Ehdr header = {};
    Elf_Data *entries = elf_getdata(elf_section(file, ".rela.plt", &relocations), nullptr);
    Elf_Data *symbols = elf_getdata(elf_section(file, ".dynsym", &table), nullptr);
    bool has_own_stubs = elf_section(file, ".plt.sec", &plt);
    size_t layout = 0;
    GElf_Rela entry;
    GElf_Sym symbol;

    gelf_getehdr(file->elf, &header);
    while (layout < COUNT_OF(layouts) && layouts[layout].machine != header.e_machine)
        layout++;
    if (layout == COUNT_OF(layouts) || !entries || !symbols ||
        (!has_own_stubs && !elf_section(file, ".plt", &plt)) ||
        (!elf_section(file, ".got.plt", &got) && !elf_section(file, ".got", &got)))
        return;
    uint64_t first = plt.sh_addr + (has_own_stubs ? 0 : layouts[layout].header_size),
             size = layouts[layout].stub_size;

    for (int i = 0; gelf_getrela(entries, i, &entry); i++) {
        uint64_t address =
            first + ((entry.r_offset - got.sh_addr) / 8 - layouts[layout].slots_before) * size;
        const char *name = gelf_getsym(symbols, (int)GELF_R_SYM(entry.r_info), &symbol)
                               ? elf_strptr(file->elf, table.sh_link, symbol.st_name)
                               : nullptr;

        if (name && *name && address - plt.sh_addr < plt.sh_size)
            *array_push(found) =
                (struct candidate){{address, size, readable(name, "@plt", names)}, STB_GLOBAL};
    }
}

static int preference(const struct candidate *candidate)
{
    int underscores = (int)MIN(strspn((const char *)candidate->function.name.bytes, "_"), 15);

    return (candidate->function.size > 0) << 6 | (candidate->binding != STB_WEAK) << 5 |
           (candidate->binding == STB_GLOBAL) << 4 | (15 - underscores);
}

/* By address, and then the best name first. */
static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *left = a, *right = b;

    if (left->function.address != right->function.address)
        return COMPARE(left->function.address, right->function.address);
    if (preference(left) != preference(right))
        return preference(right) - preference(left);
    return COMPARE(right->function.name.size, left->function.name.size);
}

/* A label has no size. It runs to the next symbol, unless it lies inside a function. */
static void choose(const struct candidates *found, struct binary *binary)
{
    const struct candidate *end = found->items + found->count;
    uint64_t covered_until = 0;

    for (const struct candidate *best = found->items, *next; best < end; best = next) {
        struct function function = best->function;

        for (next = best; next < end && next->function.address == function.address;)
            next++;
        if (!function.size && function.address < covered_until)
            continue;
        if (!function.size && function.address < best->section_end)
            function.size =
                MIN(next < end ? next->function.address : UINT64_MAX, best->section_end) -
                function.address;
        covered_until = MAX(covered_until, function.address + function.size);
        *array_push(&binary->functions) = function;
    }
}

void elf_read_functions(const struct elf_file *file, const struct elf_file *with_table,
                        const char *table, struct binary *binary, struct arena *names)
{
    struct candidates found = {};

    read_table(with_table, table, &found, names);
    read_plt(file, &found, names);
    array_sort(&found, compare_candidates);
    if (found.count)
        choose(&found, binary);
    free(found.items);
}
