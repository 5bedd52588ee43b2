/* Symbols: a stored binary or a JIT map, and then the registers and the stack of a walk in it. */
#include "symbols/elf_file.h"
#include "symbols/unwind.h"
#include "tests/fuzz/fuzz.h"

enum { MAX_WALKS = 32, REGISTER_COUNT = 34 };

static struct binary *locate(void *binary, uint64_t address, uint64_t *linked_address)
{
    *linked_address = address;
    return binary;
}

/* Every register points into the function, and so is the stack's address too. */
static void walk_from(struct binary *binary, uint64_t address, struct span stack, size_t choice)
{
    static const struct stack_snapshot machines[] = {{"x86_64", ORDER_LITTLE, 8},
                                                     {"i686", ORDER_LITTLE, 4},
                                                     {"aarch64", ORDER_LITTLE, 8},
                                                     {"s390x", ORDER_BIG, 8}};
    struct stack_snapshot snapshot = machines[choice % COUNT_OF(machines)];
    uint64_t addresses[UNWIND_MAX_FRAMES];
    struct buffer registers = {};

    for (size_t i = 0; i < REGISTER_COUNT; i++)
        put_uint(&registers, address, 8, snapshot.order);
    snapshot.register_mask = (UINT64_C(1) << REGISTER_COUNT) - 1;
    snapshot.registers = buffer_span(&registers);
    snapshot.stack = stack;
    snapshot.locate = locate;
    snapshot.context = binary;
    size_t depth = unwind(&snapshot, addresses);

    assert(depth <= UNWIND_MAX_FRAMES);
    buffer_free(&registers);
}

/* What the client would send for an ELF file. */
static struct buffer extract(struct span bytes)
{
    struct buffer copy = {}, stored = {};
    struct elf_file file = {};
    struct error err;

    put_span(&copy, bytes);
    if (elf_file_open_memory(&file, copy.bytes, copy.size, &err) == 0) {
        elf_file_extract(&file, &(struct elf_file){}, &stored);
        elf_file_close(&file);
    } else {
        put_span(&stored, bytes);
    }
    buffer_free(&copy);
    return stored;
}

void fuzz_symbols(struct span input)
{
    struct reader parts = reader_over(input, ORDER_UNKNOWN);
    struct buffer stored = extract(read_part(&parts));
    struct binary binary = {};
    struct error err;

    save_seed("symbols", buffer_span(&stored));
    if (binary_merge(&binary, buffer_span(&stored), &err))
        binary_read_jit_map(&binary, buffer_span(&stored));
    for (size_t i = 0; i < MIN(binary.functions.count, MAX_WALKS); i++) {
        uint64_t address = binary.functions.items[i].address + binary.functions.items[i].size / 2;
        const struct function *found = binary_function_at(&binary, address);
        uint64_t linked;

        assert(!found || address - found->address < found->size);
        binary_locate(&binary, address, i, &linked);
        walk_from(&binary, address, span_of(parts.next, parts.left), i);
    }
    binary_function_named(&binary, "main");
    binary_clear(&binary);
    buffer_free(&stored);
}
