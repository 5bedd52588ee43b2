/*
 * Naming a machine's addresses, from symbols that are loaded when an address first falls in them.
 */
#include "formats/perf/machine.h"

#include "table/stack_json.h"

static const struct frame_name nameless = {.json = {(const uint8_t *)"}", 1}};

/* Returns the index in machine->loaded of the first of the key's objects. */
static size_t load(struct machine *machine, const struct symbol_key *key)
{
    const struct capture *capture = machine->capture;
    size_t first = machine->loaded.count;

    if (*key->text && !machine->failed)
        machine->failed = capture->load_symbols(capture->symbol_source, key->text, &machine->loaded,
                                                &machine->failure);
    return first;
}

static struct binary *binary_of(struct machine *machine, struct module *module)
{
    struct error malformed; /* one sender's bad symbols must not fail another's trace */

    for (size_t i = module->is_loaded ? SIZE_MAX : load(machine, &module->key);
         i < machine->loaded.count; i++) {
        if (module->kind == MODULE_JIT)
            binary_read_jit_map(&module->binary, buffer_span(&machine->loaded.items[i]));
        else
            binary_merge(&module->binary, buffer_span(&machine->loaded.items[i]), &malformed);
    }
    module->is_loaded = true;
    return &module->binary;
}

struct span machine_kallsyms(struct machine *machine)
{
    if (!machine->has_kallsyms) {
        struct symbol_key key =
            find_symbol_link(machine->links, (struct file_identity){}, KERNEL_MAPPING);
        size_t first = load(machine, &key);

        if (first < machine->loaded.count)
            machine->kallsyms.kallsyms = buffer_span(&machine->loaded.items[first]);
        machine->kallsyms.prefers_last_alias = machine->has_kallsyms = true;
    }
    return machine->kallsyms.kallsyms;
}

struct binary *machine_locate(struct machine *machine, const struct region *region,
                              uint64_t address, uint64_t *linked)
{
    struct module *module = region->module;
    struct binary *binary = binary_of(machine, module);
    const struct function *anchor =
        module->kind == MODULE_KERNEL ? binary_function_named(binary, module->anchor) : nullptr;

    *linked = anchor ? address - region->offset + anchor->address : address;
    if (module->kind == MODULE_FILE)
        return binary_locate(binary, region->offset, address - region->start, linked) ? binary
                                                                                      : nullptr;
    return module->kind == MODULE_JIT || (anchor && region->offset) ? binary : nullptr;
}

static struct span symbol_in(struct machine *machine, const struct region *region, uint64_t address)
{
    uint64_t linked;
    const struct binary *binary = machine_locate(machine, region, address, &linked);
    const struct function *function = binary ? binary_function_at(binary, linked) : nullptr;

    return function ? function->name : span_of("", 0);
}

static const struct frame_name *make_name(struct machine *machine, struct span symbol,
                                          struct span module, uint64_t offset)
{
    struct text_pool *texts = &machine->texts;
    struct buffer *out = &machine->scratch;
    struct frame_name name = {symbol.size ? text_intern_utf8(texts, symbol) : nullptr,
                              text_intern_utf8(texts, module)};

    out->size = 0;
    if (!name.symbol) {
        put_string(out, basename(name.module->bytes));
        put_string(out, "+0x");
        put_hex(out, offset);
    }
    name.label = name.symbol ? name.symbol : text_intern(texts, buffer_span(out));
    out->size = 0;
    put_frame_names(out, name.symbol, name.module, offset);
    struct frame_name *kept = arena_allocate(&texts->arena, sizeof name + out->size);

    name.json = span_of(memcpy(kept + 1, out->bytes, out->size), out->size);
    *kept = name;
    return kept;
}

static const char *find_code(const struct kernel_code *list, size_t count, uint64_t address)
{
    while (count--)
        if (address - list[count].address < list[count].size)
            return list[count].name;
    return nullptr;
}

static const struct frame_name *name_in_kernel(struct machine *machine, uint64_t address)
{
    const struct region *region = regions_find(&machine->kernel_regions, address);
    const char *code = find_code(machine->kernel_code.items, machine->kernel_code.count, address);
    struct span module = region ? text_span(region->module->name) : span_of_string("[kernel]");

    code = code ? code
                : find_code(machine->file->bpf_code.items, machine->file->bpf_code.count, address);
    if (code)
        return make_name(machine, span_of_string(code),
                         span_of_string(strncmp(code, "bpf_", 4) == 0 ? "[bpf]" : "[kernel]"), 0);
    machine_kallsyms(machine);
    const struct symbol *symbol = symbols_find(&machine->kallsyms, address);

    if (symbol)
        return make_name(machine, symbol->name,
                         symbol->module.size && !region ? symbol->module : module, 0);
    return make_name(machine, region ? symbol_in(machine, region, address) : span_of("", 0), module,
                     address - (region ? region->start : 0));
}

const struct frame_name *machine_name_address(struct machine *machine, enum cpu_mode mode,
                                              int32_t pid, uint64_t address)
{
    const struct frame_name *name;

    if (mode == MODE_KERNEL) {
        if (!(name = map_get(&machine->kernel_frames, address)))
            map_put(&machine->kernel_frames, address, name = name_in_kernel(machine, address));
        return name;
    }
    const struct region *region =
        mode == MODE_USER ? machine_region(machine, pid, address) : nullptr;

    if (!region)
        return &nameless;
    uint64_t offset = region->offset + (address - region->start);
    struct module *module = region->module;

    if (!(name = map_get(&module->frames, offset)))
        map_put(&module->frames, offset,
                name = make_name(machine, symbol_in(machine, region, address),
                                 text_span(module->name), offset));
    return name;
}
