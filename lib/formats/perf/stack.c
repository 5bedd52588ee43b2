#include "formats/perf/stack.h"

#include <xxhash.h>

#include "symbols/unwind.h"
#include "table/stack_json.h"

/* In a call chain, these say whose addresses follow. */
static constexpr uint64_t FIRST_CONTEXT = (uint64_t)-4095;

struct process {
    struct machine *machine;
    int32_t pid;
};

/* A stack is known by the bytes of a list of these. */
struct [[gnu::packed]] named_frame {
    uint64_t address;
    const struct frame_name *name;
};

struct known_stack {
    uint64_t digest_high;
    const struct text *json;
};

void stack_maker_clear(struct stack_maker *maker)
{
    buffer_free(&maker->frames);
    buffer_free(&maker->json);
}

static enum cpu_mode mode_of_context(uint64_t context)
{
    return context == (uint64_t)-128   ? MODE_KERNEL
           : context == (uint64_t)-512 ? MODE_USER
                                       : MODE_UNKNOWN;
}

static void add_frame(struct stack_maker *maker, uint64_t address, const struct frame_name *name)
{
    __builtin_prefetch(name);
    put_bytes(&maker->frames, &(struct named_frame){address, name}, sizeof(struct named_frame));
}

static struct binary *locate(void *context, uint64_t address, uint64_t *linked)
{
    const struct process *process = context;
    const struct region *region = machine_region(process->machine, process->pid, address);

    return region ? machine_locate(process->machine, region, address, linked) : nullptr;
}

static void add_unwound(struct stack_maker *maker, const struct attr *attr,
                        const struct sample *sample)
{
    const char *arch = json_string_at(maker->machine->file->recorder, "arch");
    struct process process = {maker->machine, sample->pid};
    struct stack_snapshot snapshot = {arch ? arch : "",
                                      attr->order,
                                      sample->user_word_size,
                                      attr->user_registers,
                                      sample->user_registers,
                                      sample->user_stack,
                                      locate,
                                      &process};
    uint64_t addresses[UNWIND_MAX_FRAMES];

    for (size_t i = 0, count = unwind(&snapshot, addresses); i < count; i++)
        add_frame(
            maker, addresses[i],
            machine_name_address(maker->machine, MODE_USER, sample->pid, addresses[i] - (i > 0)));
}

static const struct text *spell_out(struct stack_maker *maker, struct text_pool *texts)
{
    const struct named_frame *frames = (const void *)maker->frames.bytes;

    maker->json.size = 0;
    for (size_t i = 0; i < maker->frames.size / sizeof *frames; i++) {
        put_frame_address(&maker->json, frames[i].address);
        put_span(&maker->json, frames[i].name->json);
    }
    return stack_finish(&maker->json, texts);
}

/* Stacks repeat, so each is spelled out once for a row group, and then found by its digest. */
static const struct text *spelled_once(struct stack_maker *maker, struct text_pool *texts)
{
    XXH128_hash_t digest = XXH3_128bits(maker->frames.bytes, maker->frames.size);
    struct known_stack *known = map_get(&texts->derived, digest.low64);

    if (!known || known->digest_high != digest.high64) {
        known = arena_allocate(&texts->arena, sizeof *known);
        *known = (struct known_stack){digest.high64, spell_out(maker, texts)};
        map_put(&texts->derived, digest.low64, known);
    }
    return known->json;
}

const struct text *stack_make(struct stack_maker *maker, const struct attr *attr,
                              const struct sample *sample, enum cpu_mode mode,
                              struct text_pool *texts)
{
    struct reader r = reader_over(
        attr_samples(attr, SAMPLE_CALLCHAIN) ? sample->callchain : span_of("", 0), attr->order);
    bool has_user_frames = false;

    maker->frames.size = 0;
    while (r.left) {
        uint64_t address = read_u64(&r);

        if (address >= FIRST_CONTEXT) {
            mode = mode_of_context(address);
            continue;
        }
        add_frame(maker, address, machine_name_address(maker->machine, mode, sample->pid, address));
        has_user_frames |= mode == MODE_USER;
    }
    if (!has_user_frames && attr_samples(attr, SAMPLE_REGS_USER) &&
        attr_samples(attr, SAMPLE_STACK_USER))
        add_unwound(maker, attr, sample);
    return spelled_once(maker, texts);
}
