/* The BPF programs that a perf.data describes, in either byte order. */
#include "formats/perf/perf_file.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>

/*
 * Offsets in struct bpf_prog_info. A pointer there holds an offset into the data that follows it.
 */
enum {
    INFO_TYPE = 0,
    INFO_ID = 4,
    INFO_TAG = 8,
    INFO_NAME = 64,
    INFO_SYMBOL_COUNT = 104,
    INFO_SYMBOLS = 112,
    INFO_LENGTHS = 120,
    INFO_BTF_ID = 128,
    INFO_FUNCTION_SIZE = 132,
    INFO_FUNCTIONS = 136,
    INFO_FUNCTION_COUNT = 144,
    INFO_TAGS = 184,
};

/* The bits that say which arrays are there. */
enum {
    ARRAY_SYMBOLS = 3,
    ARRAY_LENGTHS,
    ARRAY_FUNCTIONS,
    ARRAY_TAGS = 8,
    TAG_SIZE = 8,
    NAME_SIZE = 16
};

struct program {
    struct span info, data;
    uint64_t arrays;
    enum byte_order order;
};

static struct reader info_at(const struct program *program, size_t offset)
{
    struct reader r = reader_over(program->info, program->order);

    read_span(&r, offset);
    return r;
}

static uint64_t info_number(const struct program *program, size_t offset, size_t size)
{
    struct reader r = info_at(program, offset);

    return read_uint(&r, size);
}

/* A reader at an element of one of the arrays. It has failed if there is none. */
static struct reader element(const struct program *program, unsigned array, size_t pointer,
                             uint64_t skipped_bytes)
{
    struct reader r = reader_over(program->data, program->order);

    read_span(&r, program->arrays >> array & 1 ? info_number(program, pointer, 8) : UINT64_MAX);
    read_span(&r, skipped_bytes);
    return r;
}

/* libbpf reads BTF of either byte order. */
static struct btf *open_types(const struct perf_file *file, uint32_t wanted)
{
    struct reader r = reader_over(file->bpf_types, file->order);

    libbpf_set_print(nullptr);
    for (uint32_t count = read_u32(&r); count && !r.overrun; count--) {
        uint32_t id = read_u32(&r);
        struct span raw = read_span(&r, read_u32(&r));

        if (id == wanted && raw.size)
            return btf__new(raw.bytes, raw.size);
    }
    return nullptr;
}

static const char *function_name(const struct program *program, const struct btf *types,
                                 uint64_t index)
{
    struct reader r = element(program, ARRAY_FUNCTIONS, INFO_FUNCTIONS,
                              index * info_number(program, INFO_FUNCTION_SIZE, 4));

    read_u32(&r); /* its first instruction */
    uint32_t type_id = read_u32(&r);
    const struct btf_type *type = types && !r.overrun ? btf__type_by_id(types, type_id) : nullptr;

    return type ? btf__name_by_offset(types, type->name_off) : nullptr;
}

static void put_tag(struct buffer *out, struct reader r)
{
    for (size_t i = 0; i < TAG_SIZE; i++)
        put_format(out, "%02x", read_u8(&r));
}

/* Named as the kernel names it in kallsyms. */
static void add_code(struct perf_file *file, const struct program *program, uint64_t index,
                     struct span name)
{
    struct reader address = element(program, ARRAY_SYMBOLS, INFO_SYMBOLS, 8 * index);
    struct reader size = element(program, ARRAY_LENGTHS, INFO_LENGTHS, 4 * index);
    struct reader tag = element(program, ARRAY_TAGS, INFO_TAGS, TAG_SIZE * index);
    struct buffer symbol = {};

    put_string(&symbol, "bpf_prog_");
    put_tag(&symbol, tag.left ? tag : info_at(program, INFO_TAG));
    put_format(&symbol, "%s%.*s", name.size ? "_" : "", (int)name.size, name.bytes);
    if (address.left && size.left && index < info_number(program, INFO_SYMBOL_COUNT, 4))
        *array_push(&file->bpf_code) =
            (struct kernel_code){read_u64(&address), read_u32(&size),
                                 arena_copy(&file->memory, symbol.bytes, symbol.size)};
    buffer_free(&symbol);
}

static json_t *read_program(struct perf_file *file, const struct program *program)
{
    struct btf *types = open_types(file, info_number(program, INFO_BTF_ID, 4));
    struct reader name_reader = info_at(program, INFO_NAME);
    struct span name = span_to_nul(read_span(&name_reader, NAME_SIZE));
    uint64_t count = MAX(info_number(program, INFO_FUNCTION_COUNT, 4),
                         info_number(program, INFO_SYMBOL_COUNT, 4));
    json_t *functions = json_array();
    struct buffer tag = {};

    for (uint64_t i = 0; i < MIN(count, program->data.size / 8); i++) {
        const char *function = function_name(program, types, i);

        if (function)
            json_array_append_new(functions, json_text(span_of_string(function)));
        add_code(file, program, i,
                 function ? span_of_string(function)
                 : i      ? span_of_string("F")
                          : name);
    }
    put_tag(&tag, info_at(program, INFO_TAG));

    /* The kernel cuts a program's name short, and BTF has all of it. */
    json_t *first = json_array_get(functions, 0);
    bool is_cut = name.size == NAME_SIZE - 1 && first &&
                  span_starts_with(span_of_string(json_string_value(first)), name);
    json_t *description =
        json_pack("{sI sI so ss so}", "id", (json_int_t)info_number(program, INFO_ID, 4), "type",
                  (json_int_t)info_number(program, INFO_TYPE, 4), "name",
                  is_cut ? json_incref(first) : json_text(name), "tag", buffer_string(&tag),
                  "functions", functions);

    buffer_free(&tag);
    btf__free(types);
    return description;
}

/* It is called for the programs and again for their types, whichever come first. */
void perf_file_read_bpf(struct perf_file *file)
{
    struct reader r = reader_over(file->bpf_programs, file->order);
    json_t *programs = json_array();

    file->bpf_code.count = 0;
    for (uint32_t count = read_u32(&r); count && !r.overrun; count--) {
        uint32_t info_size = read_u32(&r), data_size = read_u32(&r);
        struct program program = {.arrays = read_u64(&r), .order = file->order};

        program.info = read_span(&r, info_size);
        program.data = read_span(&r, data_size);
        if (!r.overrun)
            json_array_append_new(programs, read_program(file, &program));
    }
    json_object_set_new(file->recorder, "bpf_programs", programs);
}
