#include "symbols/unwind.h"

#include <dwarf.h>

enum { MAX_REGISTERS = 32, MAX_OPERANDS = 16 };

struct machine {
    const char *arch_prefix;
    size_t word_size;
    unsigned program_counter; /* in perf's numbering */
    unsigned stack_pointer;   /* in DWARF's, as are the indexes of the next */
    unsigned register_count;
    const uint8_t *perf_numbers; /* NULL where they are the same */
    uint64_t address_mask;       /* arm64 signs return addresses in their high bits */
    bool saves_stack_pointer;    /* as any other register, so the CFA is not the caller's */
};

static const uint8_t x86_64[] = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8};
static const uint8_t x86_32[] = {0, 2, 3, 1, 7, 6, 4, 5, 8};

/* A leaf function there parks general registers in floating-point ones. */
static const uint8_t s390x[] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                16, 18, 20, 22, 17, 19, 21, 23, 24, 26, 28, 30, 25, 27, 29, 31};

static const struct machine machines[] = {
    {"x86_64", 8, 8, 7, COUNT_OF(x86_64), x86_64, UINT64_MAX},
    {"x86_64", 4, 8, 4, COUNT_OF(x86_32), x86_32, UINT32_MAX},
    {"i", 4, 8, 4, COUNT_OF(x86_32), x86_32, UINT32_MAX},
    {"aarch64", 8, 32, 31, 32, nullptr, UINT64_MAX >> 16},
    {"s390x", 8, 33, 15, COUNT_OF(s390x), s390x, UINT64_MAX, true},
};

struct registers {
    uint64_t values[MAX_REGISTERS];
    uint32_t known;
};

struct walk {
    const struct stack_snapshot *snapshot;
    const struct machine *machine;
    uint64_t stack_start, frame_address;
    struct registers registers;

    uint64_t operands[MAX_OPERANDS];
    size_t depth;
    bool is_lost; /* the expression used something unknown */
};

static bool sampled(const struct stack_snapshot *snapshot, unsigned number, uint64_t *value)
{
    struct reader r = reader_over(snapshot->registers, snapshot->order);

    read_span(&r,
              8 * __builtin_popcountll(snapshot->register_mask & ((UINT64_C(1) << number) - 1)));
    *value = widen(read_u64(&r), snapshot->word_size, false);
    return (snapshot->register_mask >> number & 1) && !r.overrun;
}

static void push(struct walk *walk, uint64_t value)
{
    walk->is_lost |= walk->depth == MAX_OPERANDS;
    walk->operands[walk->is_lost ? 0 : walk->depth++] =
        widen(value, walk->snapshot->word_size, false);
}

static uint64_t pop(struct walk *walk)
{
    walk->is_lost |= !walk->depth;
    return walk->is_lost ? 0 : walk->operands[--walk->depth];
}

static uint64_t register_value(struct walk *walk, uint64_t number)
{
    walk->is_lost |= number >= MAX_REGISTERS || !(walk->registers.known >> number & 1);
    return walk->is_lost ? 0 : walk->registers.values[number];
}

static uint64_t load(struct walk *walk, uint64_t address)
{
    struct reader r = reader_over(walk->snapshot->stack, walk->snapshot->order);

    read_span(&r, address - walk->stack_start);
    uint64_t value = read_uint(&r, walk->snapshot->word_size);

    walk->is_lost |= r.overrun;
    return value;
}

static uint64_t combine(struct walk *walk, unsigned atom)
{
    uint64_t b = pop(walk), a = pop(walk);

    switch (atom) {
        // clang-format off
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_and: return a & b;
    case DW_OP_shl: return a << b % 64;
    case DW_OP_ge: return (int64_t)a >= (int64_t)b;
    default: walk->is_lost = true; return 0;
        // clang-format on
    }
}

/*
 * The operations that compilers and linkers put in call frame information. Returns the top of the
 * stack.
 */
static uint64_t evaluate(struct walk *walk, const Dwarf_Op *ops, size_t count)
{
    walk->depth = 0;
    walk->is_lost = false;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
            push(walk, op->atom - DW_OP_lit0);
        else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
            push(walk, op->number);
        else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
            push(walk, register_value(walk, op->atom - DW_OP_breg0) + op->number);
        else if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
            push(walk,
                 register_value(walk, op->number) + (op->atom == DW_OP_bregx ? op->number2 : 0));
        else if (op->atom == DW_OP_call_frame_cfa)
            push(walk, walk->frame_address);
        else if (op->atom == DW_OP_plus_uconst)
            push(walk, pop(walk) + op->number);
        else if (op->atom == DW_OP_deref)
            push(walk, load(walk, pop(walk)));
        else if (op->atom != DW_OP_stack_value)
            push(walk, combine(walk, op->atom));
    }
    return pop(walk);
}

/* A register's value in the caller. */
static bool recover(struct walk *walk, Dwarf_Frame *frame, unsigned number, uint64_t *value)
{
    Dwarf_Op storage[3], *ops;
    size_t count;

    walk->is_lost = false;
    if (dwarf_frame_register(frame, (int)number, storage, &ops, &count) || (!count && ops))
        return false;
    *value = count ? evaluate(walk, ops, count) : register_value(walk, number);
    if (count && ops[count - 1].atom != DW_OP_stack_value && ops[count - 1].atom != DW_OP_regx)
        *value = load(walk, *value);
    return !walk->is_lost;
}

/* Moves to the caller, and returns the address in it, or 0. */
static uint64_t step(struct walk *walk, Dwarf_Frame *frame, bool *was_interrupted)
{
    const struct machine *machine = walk->machine;
    int return_register = dwarf_frame_info(frame, nullptr, nullptr, was_interrupted);
    struct registers caller = {};
    uint64_t address;
    Dwarf_Op *ops;
    size_t count;

    if (return_register < 0 || dwarf_frame_cfa(frame, &ops, &count))
        return 0;
    walk->frame_address = evaluate(walk, ops, count);
    if (walk->is_lost || !recover(walk, frame, return_register, &address))
        return 0;
    for (unsigned number = 0; number < machine->register_count; number++)
        caller.known |= (uint32_t)recover(walk, frame, number, &caller.values[number]) << number;
    if (!machine->saves_stack_pointer && !*was_interrupted) {
        caller.values[machine->stack_pointer] = walk->frame_address;
        caller.known |= 1U << machine->stack_pointer;
    }
    walk->registers = caller;
    return address & machine->address_mask;
}

static bool begin(struct walk *walk, uint64_t *address)
{
    const struct stack_snapshot *snapshot = walk->snapshot;

    for (const struct machine *machine = machines; machine < machines + COUNT_OF(machines);
         machine++)
        if (machine->word_size == snapshot->word_size &&
            span_starts_with(span_of_string(snapshot->arch), span_of_string(machine->arch_prefix)))
            walk->machine = machine;
    if (!walk->machine)
        return false;
    for (unsigned number = 0; number < walk->machine->register_count; number++)
        walk->registers.known |=
            (uint32_t)sampled(snapshot,
                              walk->machine->perf_numbers ? walk->machine->perf_numbers[number]
                                                          : number,
                              &walk->registers.values[number])
            << number;
    walk->stack_start = walk->registers.values[walk->machine->stack_pointer];
    return sampled(snapshot, walk->machine->program_counter, address);
}

size_t unwind(const struct stack_snapshot *snapshot, uint64_t addresses[UNWIND_MAX_FRAMES])
{
    struct walk walk = {snapshot};
    bool is_exact = true; /* a return address is just past its call, perhaps past its function */
    uint64_t address, linked;
    size_t count = 0;

    if (!begin(&walk, &address))
        return 0;
    while (address && count < UNWIND_MAX_FRAMES) {
        struct binary *binary = snapshot->locate(snapshot->context, address - !is_exact, &linked);
        Dwarf_Frame *frame = binary ? binary_frame_at(binary, linked) : nullptr;
        uint64_t stack_pointer = walk.registers.values[walk.machine->stack_pointer];

        addresses[count++] = address;
        address = frame ? step(&walk, frame, &is_exact) : 0;
        free(frame);
        if (address == addresses[count - 1] &&
            stack_pointer == walk.registers.values[walk.machine->stack_pointer])
            break;
    }
    return count;
}
