#include "client/symbols/locate.h"

#include <link.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#define DEBUG_ROOT "/usr/lib/debug"

/* With an empty key, any ELF file will do. Does nothing if the file is open already. */
PRINTF_LIKE(3)
static void try_path(struct elf_file *file, const struct symbol_key *key, const char *format, ...)
{
    char path[PATH_MAX];
    struct error absent;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (!file->elf && *path == '/' && elf_file_open(file, path, &absent) == 0 && *key->text &&
        strcmp(file->key.text, key->text) != 0)
        elf_file_close(file);
}

/* Its section headers are the last thing in it. libelf wants memory that it may write to. */
static void open_own_vdso(struct elf_file *file)
{
    static alignas(8) uint8_t copy[64 * KIB];
    const void *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    const ElfW(Ehdr) *header = image;
    size_t size = header ? header->e_shoff + (size_t)header->e_shnum * header->e_shentsize : 0;
    struct error absent;

    if (size && size <= sizeof copy)
        elf_file_open_memory(file, *copy ? copy : memcpy(copy, image, size), size, &absent);
}

/* A key lacks the zero bytes that its build id ends in, and a path has them. */
static void try_by_name(struct elf_file *file, const struct symbol_key *key, const char *root,
                        const char *suffix)
{
    int missing = -(int)strlen(key->text) & 7;

    if (root)
        try_path(file, key, "%s/.build-id/%.2s/%s%.*s%s", root, key->text, key->text + 2, missing,
                 "000000", suffix);
}

void locate_by_build_id(struct elf_file *file, const struct symbol_key *key, const char *path)
{
    char *cache = getenv("HOME") ? string_format("%s/.debug", getenv("HOME")) : nullptr;

    *file = (struct elf_file){};
    if (strcmp(path, "[vdso]") == 0)
        open_own_vdso(file);
    if (strcmp(file->key.text, key->text) != 0)
        elf_file_close(file);
    try_path(file, key, "%s", path);
    try_by_name(file, key, cache, "/elf");
    try_by_name(file, key, cache, "/vdso");
    try_by_name(file, key, DEBUG_ROOT, ".debug");
    free(cache);
}

void locate_debug_file(struct elf_file *debug, const struct elf_file *file, const char *path)
{
    const char *link = elf_file_debug_link(file);
    int folder = (int)(basename(path) - path);

    *debug = (struct elf_file){};
    if (!*file->key.text)
        return;
    try_by_name(debug, &file->key, DEBUG_ROOT, ".debug");
    if (!link)
        return;
    try_path(debug, &file->key, "%.*s.debug/%s", folder, path, link);
    try_path(debug, &file->key, DEBUG_ROOT "%.*s%s", folder, path, link);
    try_path(debug, &file->key, "%.*s%s", folder, path, link);
}

/* The device is not compared: on overlayfs and btrfs, stat() and the kernel's records differ. */
static void keep_if_same(struct elf_file *file, struct file_identity identity, struct timespec time)
{
    struct stat status;
    long generation = 0;

    if (!file->elf)
        return;
    bool has_generation =
        identity.generation && ioctl(file->fd, FS_IOC_GETVERSION, &generation) == 0;

    if (fstat(file->fd, &status) || status.st_ino != identity.inode ||
        (has_generation && memcmp(&generation, &(uint32_t){identity.generation}, 4) != 0) ||
        (status.st_ctim.tv_sec == time.tv_sec ? status.st_ctim.tv_nsec > time.tv_nsec
                                              : status.st_ctim.tv_sec > time.tv_sec))
        elf_file_close(file);
}

void locate_mapped(struct elf_file *file, const struct mapping *mapping, struct timespec time)
{
    static const struct symbol_key any;

    *file = (struct elf_file){};
    if (strcmp(mapping->path, "[vdso]") == 0) {
        if ((mapping->start > UINT32_MAX) == (sizeof(long) == 8))
            open_own_vdso(file);
        return;
    }
    try_path(file, &any, "%s", mapping->path);
    keep_if_same(file, mapping->identity, time);
    try_path(file, &any, "/proc/%d/root%s", mapping->pid, mapping->path); /* in a container */
    keep_if_same(file, mapping->identity, time);
}
