/*
 * s390's CPU-measurement sampling. Its AUX data is pages of entries that the hardware writes,
 * big-endian whatever the file is: pairs of a basic and a diagnostic entry, and a trailer at the
 * page's end.
 */
#include "formats/perf/decoder.h"

enum {
    TRAILER_OFFSET = 4032,
    BASIC_SIZE = 32,
    BASIC_FORMAT = 1,
    FIRST_DIAGNOSTIC_FORMAT = 0x8001,
    SAMPLING_CONFIG = 0xbd000
};

/* Shifts within an entry's first word. */
enum { INSTRUCTIONS = 40, WAITING = 36, PROBLEM_STATE = 35, INVALID = 32, LEVEL = 30 };
enum { LEVEL_HOST = 1, LEVEL_GUEST = 2, HOST_ASN = 0xffff };

static const char *const number_names[] = {"instructions", "waiting", "asn", "guest_parameter",
                                           "diagnostic_format"};

static uint64_t trailer_word(struct span page, size_t offset)
{
    return load_uint(page.bytes + TRAILER_OFFSET + offset, 8, ORDER_BIG);
}

/* The TOD clock has 4096 ticks in a microsecond. */
int64_t cpumsf_page_time(struct span page)
{
    uint64_t ticks = trailer_word(page, 17) - trailer_word(page, 56);

    return trailer_word(page, 48) >> 63 ? (int64_t)((ticks >> 9) * 125 + ((ticks & 511) * 125 >> 9))
                                        : 0;
}

/* Older machines do not state it. Their type is the second field of the CPU's id. */
static size_t usual_diagnostic_size(const struct perf_file *file)
{
    static const struct {
        long type;
        size_t size;
    } sizes[] = {{2097, 64}, {2098, 64}, {2817, 74},  {2818, 74},
                 {2827, 85}, {2828, 85}, {2964, 112}, {2965, 112}};
    const char *id = json_string_at(file->recorder, "cpu_id"),
               *comma = id ? strchr(id, ',') : nullptr;

    for (size_t i = 0; comma && i < COUNT_OF(sizes); i++)
        if (sizes[i].type == strtol(comma + 1, nullptr, 10))
            return sizes[i].size;
    return 0;
}

static struct table *table_of(struct perf_decoder *decoder)
{
    const struct column text = {.kind = CELL_TEXT, .optional = true};
    const char *name = "rbd000";

    if (decoder->hardware_samples)
        return decoder->hardware_samples;
    array_each (attr, &decoder->file.attrs)
        if ((*attr)->config == SAMPLING_CONFIG && (*attr)->name)
            name = (*attr)->name;
    struct schema *schema = perf_schema_new(name, span_of("", 0));

    schema_add(schema, "context", "mode", text);
    schema_add(schema, "context", "ip", (struct column){.kind = CELL_ADDRESS});
    for (size_t i = 0; i < COUNT_OF(number_names); i++)
        schema_add(schema, "fields", number_names[i], (struct column){.kind = CELL_UINT});
    schema_add(schema, "symbolic", "ip", text);
    schema_add(schema, "symbolic", "module", text);
    return decoder->hardware_samples = table_writer_table(decoder->writer, schema);
}

static enum cpu_mode mode_of(uint64_t flags, uint64_t guest_parameter)
{
    uint64_t level = flags >> LEVEL & 3;
    bool is_guest = level == LEVEL_GUEST ||
                    (level != LEVEL_HOST && (guest_parameter || (uint16_t)flags != HOST_ASN));

    if (flags >> PROBLEM_STATE & 1)
        return is_guest ? MODE_GUEST_USER : MODE_USER;
    return is_guest ? MODE_GUEST_KERNEL : MODE_KERNEL;
}

static void add_entry(struct perf_decoder *decoder, struct reader *basic,
                      uint64_t diagnostic_format, int64_t cpu, int64_t ts)
{
    uint64_t flags = read_u64(basic), address = read_u64(basic), guest_parameter = read_u64(basic);
    int32_t pid = (int32_t)read_u64(basic);
    enum cpu_mode mode = mode_of(flags, guest_parameter);

    if (flags >> INVALID & 1)
        return;
    const struct frame_name *name = machine_name_address(&decoder->machine, mode, pid, address);
    uint64_t cells[] = {cell_of_text(decoder->mode_names[mode]),
                        address,
                        flags >> INSTRUCTIONS & 15,
                        flags >> WAITING & 1,
                        (uint16_t)flags,
                        guest_parameter,
                        diagnostic_format,
                        cell_of_text(name->label),
                        cell_of_text(name->module)};

    memcpy(perf_append(decoder, table_of(decoder), ts, cpu, pid, pid, true) + PERF_COLUMN_COUNT,
           cells, sizeof cells);
}

bool cpumsf_add_page(struct perf_decoder *decoder, const struct perf_record *record)
{
    struct reader r = reader_over(record->body, ORDER_BIG);
    int64_t cpu = (int32_t)read_u32(&r);
    struct span page = read_span(&r, CPUMSF_PAGE_SIZE);

    if (r.overrun)
        return false;
    uint64_t flags = trailer_word(page, 0), overflows = trailer_word(page, 8);
    size_t basic_size = (uint32_t)flags ? (uint16_t)(flags >> 16) : BASIC_SIZE;
    size_t diagnostic_size =
        (uint32_t)flags ? (uint16_t)flags : usual_diagnostic_size(&decoder->file);
    int64_t ts = cpumsf_page_time(page);

    if (basic_size < BASIC_SIZE || diagnostic_size < 2)
        return false;
    if (overflows)
        perf_add_loss(decoder, LOSS_RING_OVERRUN, cpu, ts, overflows, "CPU-measurement samples");
    for (r = reader_over(span_of(page.bytes, TRAILER_OFFSET), ORDER_BIG);
         r.left >= basic_size + diagnostic_size;) {
        struct reader basic = reader_over(read_span(&r, basic_size), ORDER_BIG);
        uint64_t format = load_uint(basic.next, 2, ORDER_BIG);
        uint64_t diagnostic_format = load_uint(read_span(&r, diagnostic_size).bytes, 2, ORDER_BIG);

        if (format != BASIC_FORMAT || diagnostic_format < FIRST_DIAGNOSTIC_FORMAT)
            return !format; /* a page that was not filled ends in zeros */
        add_entry(decoder, &basic, diagnostic_format, cpu, ts);
    }
    return true;
}
