/* The records that are not samples: what they do to the machine, and their "perf:" events. */
#include "formats/perf/decoder.h"

enum {
    MISC_FLAG = 1 << 13,
    MISC_PREEMPTED = 1 << 14,
    AUX_TRUNCATED = 1,
    KSYMBOL_UNREGISTERED = 1,
    MAX_FIELDS = 14
};

/*
 * Fields in the record's order, as name:kind. A digit is an unsigned integer of that size, i a
 * signed one of 4 bytes, x an address, s a string, t 8 bytes in hexadecimal, and f and p are bits
 * of `misc`. A field named _ is passed over. mapping_parse() reads the fields of an mmap.
 */
static const struct side_band {
    const char *name, *fields;
} types[SIDE_BAND_TYPES] = {
    [RECORD_MMAP] =
        {"mmap",
         "pid:i tid:i start:x size:8 offset:8 prot:s major:4 minor:4 inode:8 build_id:s path:s"},
    [RECORD_LOST] = {"lost", "id:8 lost:8"},
    [RECORD_COMM] = {"comm", "pid:i tid:i comm:s exec:f"},
    [RECORD_EXIT] = {"exit", "pid:i ppid:i tid:i ptid:i"},
    [RECORD_THROTTLE] = {"throttle", "_:8 id:8 stream_id:8"},
    [RECORD_UNTHROTTLE] = {"unthrottle", "_:8 id:8 stream_id:8"},
    [RECORD_FORK] = {"fork", "pid:i ppid:i tid:i ptid:i"},
    [RECORD_READ] = {"read", "pid:i tid:i value:8"},
    [RECORD_AUX] = {"aux", "offset:8 size:8 flags:8"},
    [RECORD_ITRACE_START] = {"itrace_start", "pid:i tid:i"},
    [RECORD_LOST_SAMPLES] = {"lost_samples", "lost:8"},
    [RECORD_SWITCH] = {"switch", "out:f preempted:p"},
    [RECORD_SWITCH_CPU_WIDE] = {"switch", "other_pid:i other_tid:i out:f preempted:p"},
    [RECORD_NAMESPACES] = {"namespaces", "pid:i tid:i _:8 _:8 net:8 _:8 uts:8 _:8 ipc:8 _:8 "
                                         "pid_ns:8 _:8 user:8 _:8 mnt:8 _:8 cgroup:8"},
    [RECORD_KSYMBOL] = {"ksymbol", "addr:x size:4 type:2 flags:2 name:s"},
    [RECORD_BPF_EVENT] = {"bpf_event", "type:2 flags:2 id:4 tag:t"},
    [RECORD_CGROUP] = {"cgroup", "id:8 path:s"},
    [RECORD_TEXT_POKE] = {"text_poke", "addr:x old_size:2 new_size:2"},
    [RECORD_AUX_OUTPUT_HW_ID] = {"aux_output_hw_id", "hw_id:8"},
};

struct field_of_record {
    struct span name;
    char kind;
};

/* Numbers, and for text the span. */
struct values {
    uint64_t numbers[MAX_FIELDS];
    struct span texts[MAX_FIELDS];
    struct symbol_key hex;
};

static bool next_field(const char **fields, struct field_of_record *field)
{
    const char *colon = strchr(*fields, ':');

    if (colon) {
        *field = (struct field_of_record){span_of(*fields, colon - *fields), colon[1]};
        *fields = colon + 2 + (colon[2] == ' ');
    }
    return colon;
}

static bool is_text(char kind)
{
    return kind == 's' || kind == 't';
}

static struct schema *make_schema(const struct side_band *type)
{
    char *name = string_format("perf:%s", type->name);
    struct schema *schema = perf_schema_new(name, span_of("", 0));
    struct field_of_record field;

    schema->is_side_band = true;
    for (const char *fields = type->fields; next_field(&fields, &field);) {
        enum cell_kind kind = is_text(field.kind) ? CELL_TEXT
                              : field.kind == 'x' ? CELL_ADDRESS
                              : field.kind == 'i' ? CELL_INT
                                                  : CELL_UINT;

        free(name);
        name = string_format("%.*s", (int)field.name.size, field.name.bytes);
        if (*name != '_')
            schema_add(schema, "fields", name,
                       (struct column){.kind = kind, .optional = kind == CELL_TEXT});
    }
    free(name);
    return schema;
}

void perf_list_side_band_types(schema_fn *receive, void *context)
{
    for (const struct side_band *type = types; type < types + COUNT_OF(types); type++)
        if (type->name)
            receive(context, make_schema(type));
}

static bool read_fields(const char *fields, struct reader *r, uint16_t misc, struct values *values)
{
    struct field_of_record field;

    for (size_t i = 0; next_field(&fields, &field); i += *field.name.bytes != '_') {
        if (field.kind == 's') {
            values->texts[i] = span_of_string(read_string(r));
        } else if (field.kind == 't') {
            for (size_t at = 0; at < 8; at++)
                snprintf(values->hex.text + 2 * at, 3, "%02x", read_u8(r));
            values->texts[i] = span_of_string(values->hex.text);
        } else if (field.kind == 'f' || field.kind == 'p') {
            values->numbers[i] = !!(misc & (field.kind == 'f' ? MISC_FLAG : MISC_PREEMPTED));
        } else {
            values->numbers[i] = field.kind == 'i'
                                     ? (uint64_t)(int32_t)read_u32(r)
                                     : read_uint(r, field.kind == 'x' ? 8 : field.kind - '0');
        }
    }
    return !r->overrun;
}

static bool read_mapping(struct perf_decoder *decoder, const struct perf_record *record,
                         struct values *values)
{
    static const char *const permissions[] = {"---p", "r--p", "-w-p", "rw-p", "--xp", "r-xp",
                                              "-wxp", "rwxp", "---s", "r--s", "-w-s", "rw-s",
                                              "--xs", "r-xs", "-wxs", "rwxs"};
    struct mapping m;

    if (!mapping_parse(record, decoder->file.order, &m))
        return false;
    const char *shown =
        record->type == RECORD_MMAP ? "" : permissions[(m.protection & 7) | (m.flags & 1) << 3];

    *values = (struct values){{m.pid, m.tid, m.start, m.size, m.offset, 0, m.identity.major,
                               m.identity.minor, m.identity.inode},
                              .texts = {[5] = span_of_string(shown), [10] = span_of_string(m.path)},
                              .hex = m.key};
    values->texts[9] = span_of_string(values->hex.text);
    if ((record->misc & MODE_MASK) < MODE_GUEST_KERNEL)
        machine_map(&decoder->machine, &m);
    return true;
}

static void apply(struct perf_decoder *decoder, const struct perf_record *record,
                  const struct values *values, int64_t cpu, int64_t ts)
{
    struct machine *machine = &decoder->machine;
    const uint64_t *n = values->numbers;

    if (record->type == RECORD_COMM)
        machine_name_thread(machine, (int32_t)n[0], (int32_t)n[1], values->texts[2]);
    if (record->type ==
        RECORD_FORK) /* perf flags those that it makes up for tasks that were there before */
        machine_fork(machine, (int32_t)n[0], (int32_t)n[2], (int32_t)n[1], (int32_t)n[3],
                     !(record->misc & MISC_FLAG));
    if (record->type == RECORD_EXIT)
        machine_exit(machine, (int32_t)n[2], ts);
    if (record->type == RECORD_KSYMBOL)
        machine_set_kernel_code(machine,
                                (struct kernel_code){n[0], n[1],
                                                     n[3] & KSYMBOL_UNREGISTERED
                                                         ? nullptr
                                                         : (const char *)values->texts[4].bytes});
    if (record->type == RECORD_AUX && (n[2] & AUX_TRUNCATED))
        perf_add_loss(decoder, LOSS_RING_OVERRUN, cpu, ts, 0, "AUX data");
    if (record->type == RECORD_LOST) {
        perf_add_overrun(decoder, cpu, ts, n[1]);
        decoder->lost_count += n[1];
    }

    /* At its end perf adds one with no time for each event, which counts the LOST records again. */
    uint64_t repeated =
        record->type == RECORD_LOST_SAMPLES && !ts ? MIN(n[0], decoder->lost_count) : 0;

    decoder->lost_count -= repeated;
    if (record->type == RECORD_LOST_SAMPLES && n[0] > repeated)
        perf_add_overrun(decoder, cpu, ts, n[0] - repeated);
}

bool perf_add_side_band(struct perf_decoder *decoder, const struct attr *attr,
                        const struct perf_record *record)
{
    size_t index = record->type == RECORD_MMAP2 ? RECORD_MMAP : record->type;
    struct field_of_record field;
    struct values values = {};
    struct sample label;

    if (index >= COUNT_OF(types) || !types[index].name)
        return false;
    struct reader r = reader_over(record->body, decoder->file.order);

    if (!(index == RECORD_MMAP ? read_mapping(decoder, record, &values)
                               : read_fields(types[index].fields, &r, record->misc, &values)))
        return false;
    trailer_parse(attr, record->body, &label);
    int64_t ts = attr ? (int64_t)record_time(attr, record) : 0,
            cpu = ts ? (int64_t)label.values[SAMPLE_CPU] : -1;

    apply(decoder, record, &values, cpu, ts);
    if (!decoder->side_band[index])
        decoder->side_band[index] = table_writer_table(decoder->writer, make_schema(&types[index]));
    struct table *table = decoder->side_band[index];
    uint64_t *cell =
        perf_append(decoder, table, ts, cpu, label.pid, label.tid, ts && label.tid != -1) +
        PERF_COLUMN_COUNT;
    const char *fields = types[index].fields;

    for (size_t i = 0; next_field(&fields, &field); i += *field.name.bytes != '_')
        if (*field.name.bytes != '_')
            cell[i] = !is_text(field.kind)
                          ? values.numbers[i]
                          : cell_of_text(values.texts[i].size
                                             ? text_intern_utf8(table->texts, values.texts[i])
                                             : nullptr);
    return true;
}
