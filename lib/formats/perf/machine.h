/*
 * The recorded machine as it is at one moment: its tasks, what they have mapped, and the names of
 * that.
 */
#pragma once

#include "formats/ftrace/symbols.h"
#include "formats/perf/mapping.h"

enum module_kind { MODULE_FILE, MODULE_JIT, MODULE_KERNEL };

struct module {
    enum module_kind kind;
    const struct text *name;
    struct symbol_key key;
    const char *anchor; /* in the kernel: the symbol whose address a mapping's offset is */

    bool is_loaded;
    struct binary binary;
    struct map frames; /* by offset */
};

struct region {
    uint64_t start, end, offset;
    struct module *module;
};

struct regions {
    struct region *items; /* by address */
    size_t count, capacity;
};

struct thread {
    int32_t pid;
    const struct text *name; /* or NULL */
    int64_t exited_at;       /* or 0 */
    struct regions regions;  /* of the process, if this is its leader */
};

/* What an address is. It lasts as long as the machine, and equal ones are mostly one pointer. */
struct frame_name {
    const struct text *symbol, *module; /* either may be NULL */
    const struct text *label; /* the symbol, or else "module+offset"; NULL without a module */
    struct span json;         /* as it ends a frame of a stack */
};

struct machine {
    const struct capture *capture;
    const struct perf_file *file;
    struct span links;

    struct map threads;
    struct regions kernel_regions;
    ARRAY(struct kernel_code) kernel_code;
    ARRAY(struct module *) modules;
    struct map modules_by_identity;

    bool has_kallsyms;
    struct symbols kallsyms;
    struct map kernel_frames; /* by address */

    struct text_pool texts;
    struct buffer scratch;
    struct buffers loaded;
    bool failed; /* to load symbols; the names are then missing */
    struct error failure;
};

void machine_open(struct machine *, const struct capture *, const struct perf_file *);
void machine_close(struct machine *);

void machine_name_thread(struct machine *, int32_t pid, int32_t tid, struct span name);
void machine_fork(struct machine *, int32_t pid, int32_t tid, int32_t parent_pid,
                  int32_t parent_tid, bool copies_regions);
void machine_exit(struct machine *, int32_t tid, int64_t time);
void machine_map(struct machine *, const struct mapping *);
/* With no name, it removes the code at that address. */
void machine_set_kernel_code(struct machine *, struct kernel_code);

static inline const struct text *machine_thread_name(const struct machine *machine, int32_t tid)
{
    const struct thread *thread = map_get(&machine->threads, tid);

    return thread ? thread->name : nullptr;
}

/* The region of a process that holds an address, or NULL. */
const struct region *machine_region(const struct machine *, int32_t pid, uint64_t address);

/* What is left of the tasks at a time, and the way back to that. */
json_t *machine_checkpoint(const struct machine *, int64_t now);
void machine_restore(struct machine *, json_t *checkpoint);

/* In names.c. */
const struct frame_name *machine_name_address(struct machine *, enum cpu_mode, int32_t pid,
                                              uint64_t address);

/* A region's binary and the link-time address in it, or NULL. */
struct binary *machine_locate(struct machine *, const struct region *, uint64_t address,
                              uint64_t *linked);

/* The text of the recording boot's kallsyms, which is empty if it was not sent. */
struct span machine_kallsyms(struct machine *);

const struct region *regions_find(const struct regions *, uint64_t address);
