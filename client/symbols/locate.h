/* Finding on this machine the files that a recording speaks of. */
#pragma once

#include "formats/perf/mapping.h"
#include "symbols/elf_file.h"

/* These leave the file all zeros if there is none. */

/* The file with a build id: at `path`, in perf's cache, or among the debug files. */
void locate_by_build_id(struct elf_file *, const struct symbol_key *, const char *path);

/* The separate debug file of a binary that is at `path`. */
void locate_debug_file(struct elf_file *debug, const struct elf_file *, const char *path);

/* The very file that was mapped on this boot, unless it has been written since `time`. */
void locate_mapped(struct elf_file *, const struct mapping *, struct timespec time);
