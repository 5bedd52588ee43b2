#include "formats/perf/machine.h"

#include "base/clock.h"

enum { LINKS_MAX_BYTES = 64 << 20 };

/* Samples still come from a task for a moment after its exit is recorded. */
static constexpr int64_t AFTERLIFE_NS = NS_PER_S;

static void load_links(struct machine *machine)
{
    struct window window = {capture_find(machine->capture, CONTENT_SYMBOL_LINKS)};

    if (window.stream &&
        window_read(&window, 0, LINKS_MAX_BYTES, &machine->links, &machine->failure))
        machine->failed = machine->failure.code != E_DAMAGED;
    *array_push(&machine->loaded) = window.loaded;
}

void machine_open(struct machine *machine, const struct capture *capture,
                  const struct perf_file *file)
{
    *machine = (struct machine){capture, file};
    load_links(machine);
    machine_name_thread(machine, 0, 0, span_of_string("swapper"));
}

static void free_thread(void *thread)
{
    free(((struct thread *)thread)->regions.items);
    free(thread);
}

void machine_close(struct machine *machine)
{
    map_clear(&machine->threads, free_thread);
    array_each (module, &machine->modules) {
        binary_clear(&(*module)->binary);
        map_clear(&(*module)->frames, nullptr);
        free(*module);
    }
    array_each (bytes, &machine->loaded)
        buffer_free(bytes);
    free(machine->modules.items);
    free(machine->loaded.items);
    free(machine->kernel_regions.items);
    free(machine->kernel_code.items);
    map_clear(&machine->modules_by_identity, nullptr);
    map_clear(&machine->kernel_frames, nullptr);
    symbols_clear(&machine->kallsyms);
    text_pool_clear(&machine->texts);
    buffer_free(&machine->scratch);
}

static struct thread *thread_of(struct machine *machine, int32_t pid, int32_t tid)
{
    struct thread *thread = map_get(&machine->threads, tid);

    if (!thread)
        map_put(&machine->threads, tid, thread = allocate(1, sizeof *thread));
    thread->pid = pid;
    return thread;
}

void machine_name_thread(struct machine *machine, int32_t pid, int32_t tid, struct span name)
{
    thread_of(machine, pid, tid)->name = text_intern_utf8(&machine->texts, span_to_nul(name));
}

void machine_fork(struct machine *machine, int32_t pid, int32_t tid, int32_t parent_pid,
                  int32_t parent_tid, bool copies_regions)
{
    const struct thread *parent = map_get(&machine->threads, parent_pid);
    struct thread *child = thread_of(machine, pid, tid);

    if (tid == parent_tid || child == parent)
        return;
    child->name = machine_thread_name(machine, parent_tid);
    child->exited_at = 0;
    child->regions.count = 0;
    if (parent && copies_regions && pid != parent_pid)
        array_each (region, &parent->regions)
            *array_push(&child->regions) = *region;
}

void machine_exit(struct machine *machine, int32_t tid, int64_t time)
{
    struct thread *thread = map_get(&machine->threads, tid);

    if (thread)
        thread->exited_at = time;
}

static struct module *module_of(struct machine *machine, enum module_kind kind, const char *name,
                                struct symbol_key key, const char *anchor)
{
    char *identity = string_format("%d %s %s %s", kind, key.text, anchor, name);
    uint64_t number = text_intern(&machine->texts, span_of_string(identity))->number;
    struct module *module = map_get(&machine->modules_by_identity, number);

    free(identity);
    if (module)
        return module;
    module = *array_push(&machine->modules) = allocate(1, sizeof *module);
    *module = (struct module){kind, text_intern_utf8(&machine->texts, span_of_string(name)), key,
                              text_intern_utf8(&machine->texts, span_of_string(anchor))->bytes};
    map_put(&machine->modules_by_identity, number, module);
    return module;
}

/*
 * The file's own list of build ids goes by path. If one path has had two, neither can be trusted.
 */
static struct symbol_key listed_key(const struct perf_file *file, const char *path)
{
    struct symbol_key key = {""};

    array_each (entry, &file->build_ids) {
        if (strcmp(entry->path, path) != 0)
            continue;
        if (*key.text && strcmp(key.text, entry->key.text) != 0)
            return (struct symbol_key){""};
        key = entry->key;
    }
    return key;
}

static struct module *module_of_mapping(struct machine *machine, const struct mapping *mapping)
{
    bool is_kernel =
        span_starts_with(span_of_string(mapping->path), span_of_string(KERNEL_MAPPING));
    struct symbol_key key =
        *mapping->key.text ? mapping->key
                           : listed_key(machine->file, is_kernel ? KERNEL_MAPPING : mapping->path);

    if (is_kernel)
        return module_of(machine, MODULE_KERNEL, "[kernel]", key,
                         mapping->path + strlen(KERNEL_MAPPING));
    if (!mapping_is_anonymous(mapping))
        return module_of(
            machine, MODULE_FILE, mapping->path,
            *key.text ? key : find_symbol_link(machine->links, mapping->identity, mapping->path),
            "");
    char *path = jit_map_path(mapping->pid);
    struct module *module =
        module_of(machine, MODULE_JIT, path,
                  find_symbol_link(machine->links, (struct file_identity){}, path), "");

    free(path);
    return module;
}

/* A new region takes its range from any that were there. */
static void insert(struct regions *regions, struct region new)
{
    struct regions result = {};

    array_each (old, regions)
        if (old->start < new.start)
            *array_push(&result) =
                (struct region){old->start, MIN(old->end, new.start), old->offset, old->module};
    *array_push(&result) = new;
    array_each (old, regions) {
        uint64_t start = MAX(old->start, new.end);

        if (old->end > new.end)
            *array_push(&result) =
                (struct region){start, old->end, old->offset + (start - old->start), old->module};
    }
    free(regions->items);
    *regions = result;
}

void machine_map(struct machine *machine, const struct mapping *mapping)
{
    if (!mapping->is_executable || !mapping->size)
        return;
    struct region region = {mapping->start,
                            mapping->start + MIN(mapping->size, UINT64_MAX - mapping->start),
                            mapping->offset, module_of_mapping(machine, mapping)};

    if (region.module->kind == MODULE_JIT)
        region.offset = region.start; /* its map file lists addresses */
    insert(mapping->is_kernel ? &machine->kernel_regions
                              : &thread_of(machine, mapping->pid, mapping->pid)->regions,
           region);
    if (mapping->is_kernel)
        map_clear(&machine->kernel_frames, nullptr);
}

void machine_set_kernel_code(struct machine *machine, struct kernel_code code)
{
    size_t kept = 0;

    array_each (old, &machine->kernel_code)
        if (old->address != code.address)
            machine->kernel_code.items[kept++] = *old;
    machine->kernel_code.count = kept;
    if (code.name) {
        code.name = text_intern_utf8(&machine->texts, span_of_string(code.name))->bytes;
        *array_push(&machine->kernel_code) = code;
    }
    map_clear(&machine->kernel_frames, nullptr);
}

static int compare_to_region(const void *key, const void *item)
{
    const struct region *region = item;
    uint64_t address = *(const uint64_t *)key;

    return address < region->start ? -1 : address >= region->end;
}

const struct region *regions_find(const struct regions *regions, uint64_t address)
{
    return regions->count ? bsearch(&address, regions->items, regions->count,
                                    sizeof *regions->items, compare_to_region)
                          : nullptr;
}

const struct region *machine_region(const struct machine *machine, int32_t pid, uint64_t address)
{
    const struct thread *leader = map_get(&machine->threads, pid);

    return leader ? regions_find(&leader->regions, address) : nullptr;
}

static json_t *save_regions(const struct regions *regions)
{
    json_t *list = json_array();

    array_each (region, regions)
        json_array_append_new(list, json_pack("[IIIisss]", (json_int_t)region->start,
                                              (json_int_t)region->end, (json_int_t)region->offset,
                                              region->module->kind, region->module->name->bytes,
                                              region->module->key.text, region->module->anchor));
    return list;
}

static void restore_regions(struct machine *machine, json_t *list, struct regions *regions)
{
    size_t index;
    json_t *entry;

    json_array_foreach (list, index, entry) {
        json_int_t start, end, offset;
        const char *name, *text, *anchor;
        struct symbol_key key = {""};
        int kind;

        if (json_unpack(entry, "[IIIisss]", &start, &end, &offset, &kind, &name, &text, &anchor))
            continue;
        snprintf(key.text, sizeof key.text, "%s", text);
        *array_push(regions) =
            (struct region){start, end, offset, module_of(machine, kind, name, key, anchor)};
    }
}

json_t *machine_checkpoint(const struct machine *machine, int64_t now)
{
    json_t *threads = json_array(), *code = json_array();
    struct map needed = {}; /* the living, and their leaders */
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&machine->threads, &position));) {
        const struct thread *thread = entry->value,
                            *leader = map_get(&machine->threads, thread->pid);

        if (thread->exited_at && now - thread->exited_at > AFTERLIFE_NS)
            continue;
        map_put(&needed, entry->key, thread);
        if (leader)
            map_put(&needed, thread->pid, leader);
    }
    position = 0;
    for (struct map_entry *entry; (entry = map_next(&needed, &position));) {
        const struct thread *thread = entry->value;

        json_array_append_new(threads, json_pack("[iiIs?o]", (int)entry->key, thread->pid,
                                                 (json_int_t)thread->exited_at,
                                                 thread->name ? thread->name->bytes : nullptr,
                                                 save_regions(&thread->regions)));
    }
    array_each (each, &machine->kernel_code)
        json_array_append_new(code, json_pack("[IIs]", (json_int_t)each->address,
                                              (json_int_t)each->size, each->name));
    map_clear(&needed, nullptr);
    return json_pack("{so so so}", "threads", threads, "kernel",
                     save_regions(&machine->kernel_regions), "code", code);
}

void machine_restore(struct machine *machine, json_t *checkpoint)
{
    json_t *entry, *name, *regions;
    json_int_t first, second;
    const char *symbol;
    size_t index;
    int pid, tid;

    json_array_foreach (json_object_get(checkpoint, "threads"), index, entry) {
        if (json_unpack(entry, "[iiIoo]", &tid, &pid, &first, &name, &regions))
            continue;
        restore_regions(machine, regions, &thread_of(machine, pid, tid)->regions);
        machine_exit(machine, tid, first);
        if (json_is_string(name))
            machine_name_thread(machine, pid, tid, span_of_string(json_string_value(name)));
    }
    restore_regions(machine, json_object_get(checkpoint, "kernel"), &machine->kernel_regions);
    json_array_foreach (json_object_get(checkpoint, "code"), index, entry)
        if (json_unpack(entry, "[IIs]", &first, &second, &symbol) == 0)
            machine_set_kernel_code(machine, (struct kernel_code){first, second, symbol});
}
