#include "symbols/elf_parts.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static int identify(struct elf_file *file, struct error *err)
{
    const void *id;

    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF) {
        elf_file_close(file);
        return fail(err, E_BAD_CAPTURE, "it is not an ELF file");
    }
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);

    file->key = symbol_key_of(span_of(id, MAX(size, 0)));
    return 0;
}

int elf_file_open(struct elf_file *file, const char *path, struct error *err)
{
    struct stat status;

    *file = (struct elf_file){};
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return fail(err, E_BAD_CAPTURE, "it is not a regular file");
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return fail_errno(err, "opening it");
    elf_version(EV_CURRENT);
    *file = (struct elf_file){elf_begin(fd, ELF_C_READ, nullptr), fd};
    if (!file->elf)
        close(fd);
    return identify(file, err);
}

int elf_file_open_memory(struct elf_file *file, void *bytes, size_t size, struct error *err)
{
    elf_version(EV_CURRENT);
    *file = (struct elf_file){elf_memory(bytes, size), -1};
    return identify(file, err);
}

void elf_file_close(struct elf_file *file)
{
    if (file->elf && elf_end(file->elf) == 0 && file->fd >= 0)
        close(file->fd);
    *file = (struct elf_file){};
}

const char *elf_file_debug_link(const struct elf_file *file)
{
    GElf_Word checksum;

    return dwelf_elf_gnu_debuglink(file->elf, &checksum);
}

Elf_Scn *elf_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    size_t names;

    if (!file->elf || elf_getshdrstrndx(file->elf, &names))
        return nullptr;
    for (Elf_Scn *section = nullptr; (section = elf_nextscn(file->elf, section));) {
        const char *own =
            gelf_getshdr(section, header) ? elf_strptr(file->elf, names, header->sh_name) : nullptr;

        if (own && strcmp(own, name) == 0 && header->sh_type != SHT_NOBITS)
            return section;
    }
    return nullptr;
}

static bool has_section(const struct elf_file *file, const char *name)
{
    return elf_section(file, name, &(GElf_Shdr){});
}

static struct binary graded(const struct elf_file *file, const struct elf_file *debug)
{
    return (struct binary){
        .names_grade = has_section(debug, ".symtab") || has_section(file, ".symtab")
                           ? GRADE_FULL
                           : GRADE_PARTIAL,
        .layout_grade = has_section(file, ".text") ? GRADE_FULL : GRADE_PARTIAL,
    };
}

void elf_file_grades(const struct elf_file *file, const struct elf_file *debug, char grades[3])
{
    struct binary binary = graded(file, debug);

    memcpy(grades, (char[]){(char)('0' + binary.names_grade), (char)('0' + binary.layout_grade), 0},
           3);
}

/* A kernel module has no segments. Its code is loaded first, so an offset there is an address. */
static void read_segments(Elf *elf, struct binary *binary)
{
    GElf_Phdr header;

    for (int i = 0; gelf_getphdr(elf, i, &header); i++)
        if (header.p_type == PT_LOAD && (header.p_flags & PF_X))
            *array_push(&binary->segments) =
                (struct segment){header.p_offset, header.p_vaddr, header.p_memsz};
    if (!binary->segments.count)
        *array_push(&binary->segments) = (struct segment){.size = UINT32_MAX};
}

struct image {
    struct buffer content, headers;
    enum byte_order order;
    size_t word, count;
};

static void put_fields(struct image *image, struct buffer *out, const char *sizes,
                       const uint64_t *values)
{
    for (; *sizes; sizes++)
        put_uint(out, *values++, *sizes == 'w' ? image->word : (size_t)(*sizes - '0'),
                 image->order);
}

static size_t file_header_size(const struct image *image)
{
    return image->word == 8 ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr);
}

static void add_section(struct image *image, uint64_t name, uint64_t type, uint64_t address,
                        struct span content)
{
    uint64_t offset = file_header_size(image) + image->content.size;

    put_fields(image, &image->headers, "44wwww44ww",
               (uint64_t[]){name, type, address ? SHF_ALLOC : 0, address, offset, content.size, 0,
                            0, 1, 0});
    put_span(&image->content, content);
    put_repeated(&image->content, 0, -(offset + content.size) % 8);
    image->count++;
}

static bool copy_section(struct image *image, const struct elf_file *file, const char *names,
                         size_t name)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_section(file, names + name, &header);

    if (section && (header.sh_flags & SHF_COMPRESSED))
        elf_compress(section, 0, 0);
    const Elf_Data *data = section ? elf_getdata(section, nullptr) : nullptr;

    if (data && data->d_buf)
        add_section(image, name, SHT_PROGBITS, header.sh_addr, span_of(data->d_buf, data->d_size));
    return data && data->d_buf;
}

/*
 * libdw reads call frame information only from an ELF file, so this makes one that has nothing
 * else.
 */
static void put_frames(const struct elf_file *file, const struct elf_file *debug,
                       const GElf_Ehdr *header, struct buffer *out)
{
    static const char names[] = "\0.shstrtab\0.eh_frame\0.debug_frame";
    enum { SHSTRTAB = 1, EH_FRAME = 11, DEBUG_FRAME = 21 };
    struct image image = {.order =
                              header->e_ident[EI_DATA] == ELFDATA2MSB ? ORDER_BIG : ORDER_LITTLE,
                          .word = header->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4,
                          .count = 1};
    size_t section_header_size = image.word == 8 ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);

    put_repeated(&image.headers, 0, section_header_size);
    add_section(&image, SHSTRTAB, SHT_STRTAB, 0, span_of(names, sizeof names));
    copy_section(&image, file, names, EH_FRAME);
    if (!copy_section(&image, file, names, DEBUG_FRAME))
        copy_section(&image, debug, names, DEBUG_FRAME);
    if (image.count > 2 && header->e_type != ET_REL) {
        put_bytes(out, header->e_ident, EI_NIDENT);
        put_fields(&image, out, "224www4222222",
                   (uint64_t[]){ET_DYN, header->e_machine, EV_CURRENT, 0, 0,
                                file_header_size(&image) + image.content.size, header->e_flags,
                                file_header_size(&image), 0, 0, section_header_size, image.count,
                                1});
        put_span(out, buffer_span(&image.content));
        put_span(out, buffer_span(&image.headers));
    }
    buffer_free(&image.content);
    buffer_free(&image.headers);
}

void elf_file_extract(const struct elf_file *file, const struct elf_file *debug, struct buffer *out)
{
    struct binary binary = graded(file, debug);
    struct buffer frames = {};
    struct arena names = {};
    GElf_Ehdr header = {};

    gelf_getehdr(file->elf, &header);
    read_segments(file->elf, &binary);
    elf_read_functions(file, has_section(debug, ".symtab") ? debug : file,
                       binary.names_grade == GRADE_FULL ? ".symtab" : ".dynsym", &binary, &names);
    put_frames(file, debug, &header, &frames);
    binary.frames = buffer_span(&frames);
    binary_encode(&binary, out);
    binary_clear(&binary);
    buffer_free(&frames);
    arena_clear(&names);
}
