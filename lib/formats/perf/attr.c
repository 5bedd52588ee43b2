#include "formats/perf/attr.h"

#include <inttypes.h>

#define SAMPLE_BITS                                                                                \
    "IP TID TIME ADDR READ CALLCHAIN ID CPU PERIOD STREAM_ID RAW BRANCH_STACK REGS_USER "          \
    "STACK_USER "                                                                                  \
    "WEIGHT DATA_SRC IDENTIFIER TRANSACTION REGS_INTR PHYS_ADDR AUX CGROUP DATA_PAGE_SIZE "        \
    "CODE_PAGE_SIZE WEIGHT_STRUCT"
#define READ_BITS "TOTAL_TIME_ENABLED TOTAL_TIME_RUNNING ID GROUP LOST"
#define BRANCH_BITS                                                                                \
    "USER KERNEL HV ANY ANY_CALL ANY_RETURN IND_CALL ABORT_TX IN_TX NO_TX COND CALL_STACK "        \
    "IND_JUMP "                                                                                    \
    "CALL NO_FLAGS NO_CYCLES TYPE_SAVE HW_INDEX PRIV_SAVE COUNTERS"

enum { FLAGS_OFFSET = 40 };
enum style { DECIMAL, SIGNED, HEX, BITS, FLAG };

#define FLAG_AT(name, position) {name, position, 1, FLAG}

static const struct member {
    const char *name;
    unsigned place, size; /* in bytes, or for a flag in bits of the word at FLAGS_OFFSET */
    enum style style;
    const char *bit_names;
} members[] = {
    // clang-format off
    {"type", 0, 4}, {"size", 4, 4}, {"config", 8, 8, HEX}, {"{ sample_period, sample_freq }", 16, 8},
    {"sample_type", 24, 8, BITS, SAMPLE_BITS}, {"read_format", 32, 8, BITS, READ_BITS},
    FLAG_AT("disabled", 0), FLAG_AT("inherit", 1), FLAG_AT("pinned", 2), FLAG_AT("exclusive", 3),
    FLAG_AT("exclude_user", 4), FLAG_AT("exclude_kernel", 5), FLAG_AT("exclude_hv", 6),
    FLAG_AT("exclude_idle", 7), FLAG_AT("mmap", 8), FLAG_AT("comm", 9), FLAG_AT("freq", 10),
    FLAG_AT("inherit_stat", 11), FLAG_AT("enable_on_exec", 12), FLAG_AT("task", 13),
    FLAG_AT("watermark", 14), {"precise_ip", 15, 2, FLAG}, FLAG_AT("mmap_data", 17),
    FLAG_AT("sample_id_all", 18), FLAG_AT("exclude_host", 19), FLAG_AT("exclude_guest", 20),
    FLAG_AT("exclude_callchain_kernel", 21), FLAG_AT("exclude_callchain_user", 22),
    FLAG_AT("mmap2", 23), FLAG_AT("comm_exec", 24), FLAG_AT("use_clockid", 25),
    FLAG_AT("context_switch", 26), FLAG_AT("write_backward", 27), FLAG_AT("namespaces", 28),
    FLAG_AT("ksymbol", 29), FLAG_AT("bpf_event", 30), FLAG_AT("aux_output", 31), FLAG_AT("cgroup", 32),
    FLAG_AT("text_poke", 33), FLAG_AT("build_id", 34), FLAG_AT("inherit_thread", 35),
    FLAG_AT("remove_on_exec", 36), FLAG_AT("sigtrap", 37), FLAG_AT("defer_callchain", 38),
    FLAG_AT("defer_output", 39),
    {"{ wakeup_events, wakeup_watermark }", 48, 4}, {"bp_type", 52, 4},
    {"{ bp_addr, config1 }", 56, 8, HEX}, {"{ bp_len, config2 }", 64, 8, HEX},
    {"branch_sample_type", 72, 8, BITS, BRANCH_BITS}, {"sample_regs_user", 80, 8, HEX},
    {"sample_stack_user", 88, 4}, {"clockid", 92, 4, SIGNED}, {"sample_regs_intr", 96, 8, HEX},
    {"aux_watermark", 104, 4}, {"sample_max_stack", 108, 2}, {"aux_sample_size", 112, 4},
    {"aux_action", 116, 4, HEX}, {"sig_data", 120, 8}, {"config3", 128, 8, HEX}, {"config4", 136, 8, HEX},
    // clang-format on
};

static uint64_t value_of(const struct attr *attr, const struct member *member)
{
    if (member->style == FLAG)
        return bit_field(load_uint(attr->bytes + FLAGS_OFFSET, 8, attr->order), member->place,
                         member->size, attr->order);
    return widen(load_uint(attr->bytes + member->place, member->size, attr->order), member->size,
                 member->style == SIGNED);
}

/* A member of a union answers to either of its names. */
uint64_t attr_member(const struct attr *attr, const char *name)
{
    for (const struct member *member = members; member < members + COUNT_OF(members); member++)
        if (*member->name == '{' ? strstr(member->name, name) && strchr(name, '_')
                                 : strcmp(member->name, name) == 0)
            return value_of(attr, member);
    return 0;
}

void attr_parse(struct attr *attr, struct span bytes, enum byte_order order)
{
    *attr = (struct attr){.order = order};
    memcpy(attr->bytes, bytes.bytes, MIN(bytes.size, sizeof attr->bytes));
    attr->type = attr_member(attr, "type");
    attr->config = attr_member(attr, "config");
    attr->period = attr_member(attr, "sample_period");
    attr->sample_type = attr_member(attr, "sample_type");
    attr->read_format = attr_member(attr, "read_format");
    attr->branch_type = attr_member(attr, "branch_sample_type");
    attr->user_registers = attr_member(attr, "sample_regs_user");
    attr->interrupt_registers = attr_member(attr, "sample_regs_intr");
    attr->labels_all_records = attr_member(attr, "sample_id_all");
}

/* The word at an index of a list, or nothing. */
static struct span word_at(const char *words, uint64_t index)
{
    for (; index && *words; index--) {
        words += strcspn(words, " ");
        words += *words == ' ';
    }
    return span_of(words, strcspn(words, " "));
}

static void put_bit(struct buffer *out, size_t start, unsigned bit, const char *names)
{
    struct span name = word_at(names, bit);

    put_string(out, out->size > start ? "|" : "");
    if (name.size)
        put_span(out, name);
    else
        put_format(out, "%#" PRIx64, UINT64_C(1) << bit);
}

/* perf goes by rising bit, but for these few of sample_type. */
static void put_bits(struct buffer *out, uint64_t bits, const char *names)
{
    static const uint8_t order[] = {SAMPLE_IDENTIFIER, SAMPLE_TRANSACTION, SAMPLE_REGS_INTR,
                                    SAMPLE_DATA_SRC, SAMPLE_WEIGHT};
    bool is_sample_type = strcmp(names, SAMPLE_BITS) == 0;
    size_t start = out->size;

    for (unsigned place = 0; place < 64; place++) {
        unsigned bit = is_sample_type && place - SAMPLE_WEIGHT < COUNT_OF(order)
                           ? order[place - SAMPLE_WEIGHT]
                           : place;

        if (bits >> bit & 1)
            put_bit(out, start, bit, names);
    }
}

void put_attr(struct buffer *out, const struct attr *attr)
{
    size_t start = out->size;

    for (const struct member *member = members; member < members + COUNT_OF(members); member++) {
        uint64_t value = value_of(attr, member);

        if (!value)
            continue;
        put_format(out, "%s%s: ", out->size > start ? ", " : "", member->name);
        if (member->style == BITS)
            put_bits(out, value, member->bit_names);
        else
            put_format(out,
                       member->style == HEX      ? "%#" PRIx64
                       : member->style == SIGNED ? "%" PRId64
                                                 : "%" PRIu64,
                       value);
    }
}

static void put_modifiers(struct buffer *out, const struct attr *attr)
{
    bool kernel = !attr_member(attr, "exclude_kernel"), user = !attr_member(attr, "exclude_user");
    bool hypervisor = !attr_member(attr, "exclude_hv"), host = !attr_member(attr, "exclude_host");
    bool guest = !attr_member(attr, "exclude_guest"), is_narrowed = !kernel || !user || !hypervisor;
    size_t precision = attr_member(attr, "precise_ip"), start = out->size;

    put_byte(out, ':');
    if (is_narrowed)
        put_format(out, "%s%s%s", kernel ? "k" : "", user ? "u" : "", hypervisor ? "h" : "");
    put_repeated(out, 'p', precision);
    if (!host || guest != (is_narrowed || precision))
        put_format(out, "%s%s", host ? "H" : "", guest ? "G" : "");
    out->size -= out->size == start + 1;
}

static void put_cache_name(struct buffer *out, uint64_t config)
{
    bool counts_misses = config >> 16 & 0xff;

    put_span(out, word_at("L1-dcache L1-icache LLC dTLB iTLB branch node", config & 0xff));
    put_byte(out, '-');
    put_span(out, word_at(counts_misses ? "load-misses store-misses prefetch-misses"
                                        : "loads stores prefetches",
                          config >> 8 & 0xff));
}

void put_attr_name(struct buffer *out, const struct attr *attr)
{
    static const char *const names[] = {
        [ATTR_HARDWARE] =
            "cycles instructions cache-references cache-misses branches branch-misses bus-cycles "
            "stalled-cycles-frontend stalled-cycles-backend ref-cycles",
        [ATTR_SOFTWARE] =
            "cpu-clock task-clock page-faults context-switches cpu-migrations minor-faults "
            "major-faults alignment-faults emulation-faults dummy bpf-output cgroup-switches",
    };
    struct span known =
        word_at(attr->type < COUNT_OF(names) ? names[attr->type] : "", (uint32_t)attr->config);
    uint64_t access = attr_member(attr, "bp_type");

    if (known.size)
        put_span(out, known);
    else if (attr->type == ATTR_CACHE)
        put_cache_name(out, attr->config);
    else if (attr->type == ATTR_RAW)
        put_format(out, "raw %#" PRIx64, attr->config);
    else if (attr->type == ATTR_BREAKPOINT)
        put_format(out, "mem:%#" PRIx64 ":%s%s%s", attr_member(attr, "bp_addr"),
                   access & 1 ? "r" : "", access & 2 ? "w" : "", access & 4 ? "x" : "");
    else
        put_format(out, "pmu%u/config=%#" PRIx64 "/", attr->type, attr->config);
    put_modifiers(out, attr);
}
