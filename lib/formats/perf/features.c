/* perf.data's feature sections, as members of the trace's "recorder". */
#include "formats/perf/perf_file.h"

#include <inttypes.h>

enum { SCHEDSTAT_WITH_NAMES = 17 };

static struct span read_text(struct reader *r)
{
    return span_to_nul(read_span(r, read_u32(r)));
}

static json_t *json_unsigned(uint64_t value)
{
    return value <= INT64_MAX ? json_integer((json_int_t)value) : json_sprintf("%" PRIu64, value);
}

/*
 * Most sections are read by a description of their layout: 1, 4 and 8 are integers, x an address
 * and s a string; (a:L b:L) is an object, *L a list after its 32-bit count, and =L the same for an
 * object whose keys are strings in the section.
 */
static json_t *read_layout(struct reader *r, const char **layout);

static json_t *read_members(struct reader *r, const char **layout)
{
    json_t *object = json_object();

    while (**layout != ')') {
        const char *key = *layout + (**layout == ' ');

        *layout = strchr(key, ':') + 1;
        size_t key_size = *layout - 1 - key;

        json_object_setn_new(object, key, key_size, read_layout(r, layout));
    }
    ++*layout;
    return object;
}

static json_t *read_list(struct reader *r, const char **layout, bool has_keys)
{
    json_t *list = has_keys ? json_object() : json_array();

    for (uint32_t count = read_u32(r); count && !r->overrun; count--) {
        json_t *key = has_keys ? json_text(read_text(r)) : nullptr,
               *item = read_layout(r, &(const char *){*layout});

        has_keys ? json_object_set_new(list, json_string_value(key), item)
                 : json_array_append_new(list, item);
        json_decref(key);
    }
    json_decref(read_layout(&(struct reader){(const uint8_t *)""}, layout)); /* to move past it */
    return list;
}

static json_t *read_layout(struct reader *r, const char **layout)
{
    char kind = *(*layout)++;

    if (kind == '(')
        return read_members(r, layout);
    if (kind == '*' || kind == '=')
        return read_list(r, layout, kind == '=');
    if (kind == 'x')
        return json_sprintf("0x%" PRIx64, read_u64(r));
    return kind == 's' ? json_text(read_text(r)) : json_unsigned(read_uint(r, kind - '0'));
}

static json_t *read_as(struct reader *r, const char *layout)
{
    return read_layout(r, &layout);
}

static json_t *read_tracing_data(struct perf_file *file, struct reader *r)
{
    file->tracing_data = read_span(r, r->left);
    return nullptr;
}

static json_t *read_build_ids(struct perf_file *file, struct reader *r)
{
    while (r->left) {
        read_u32(r);
        uint16_t misc = read_u16(r);

        perf_file_read_build_id(file, misc,
                                read_span(r, (uint64_t)read_u16(r) - RECORD_HEADER_SIZE));
    }
    return nullptr;
}

static json_t *read_cpu_counts(struct perf_file *file, struct reader *r)
{
    json_object_set_new(file->recorder, "cpus_available", json_integer(read_u32(r)));
    return json_integer(read_u32(r));
}

static json_t *read_event_names(struct perf_file *file, struct reader *r)
{
    uint32_t count = read_u32(r), attr_size = read_u32(r);

    for (uint32_t i = 0; i < count && !r->overrun; i++) {
        read_span(r, attr_size);
        uint64_t id_count = read_u32(r);
        struct span name = read_text(r);
        struct reader ids = reader_over(read_span(r, 8 * id_count), r->order);
        struct attr *attr = map_get(&file->attrs_by_id, read_u64(&ids));

        perf_file_name(attr ? attr : i < file->attrs.count ? file->attrs.items[i] : nullptr, name);
    }
    return nullptr;
}

/* It has grown twice, and a pipe pads it, so a part is there if there is room for it. */
static json_t *read_topology(struct perf_file *file, struct reader *r)
{
    uint64_t cpu_count = json_integer_at(file->recorder, "cpus_available");
    json_t *topology = read_as(r, "(sibling_sockets:*s sibling_threads:*s)"), *cpus = json_array();

    for (uint64_t cpu = 0, count = r->left >= 8 * cpu_count ? cpu_count : 0; cpu < count; cpu++)
        json_array_append_new(cpus, read_as(r, "(core:4 socket:4)"));
    if (json_array_size(cpus) && r->left > 4 + 4 * cpu_count + 4) {
        json_object_set_new(topology, "sibling_dies", read_as(r, "*s"));
        for (uint64_t cpu = 0; cpu < cpu_count; cpu++)
            json_object_set_new(json_array_get(cpus, cpu), "die", json_integer(read_u32(r)));
    }
    json_object_set_new(topology, "cpus", cpus);
    return topology;
}

static json_t *read_memory_topology(struct perf_file *file, struct reader *r)
{
    json_t *topology = read_as(r, "(version:8 block_bytes:8)"), *nodes = json_array();

    for (uint64_t count = read_u64(r); count && !r->overrun; count--) {
        json_t *node = read_as(r, "(node:8 last_block:8)");
        json_int_t blocks = 0;

        for (uint64_t words = howmany(read_u64(r) & UINT32_MAX, 64); words && !r->overrun; words--)
            blocks += __builtin_popcountll(read_u64(r));
        json_object_del(node, "last_block");
        json_object_set_new(node, "blocks", json_integer(blocks));
        json_array_append_new(nodes, node);
    }
    json_object_set_new(topology, "nodes", nodes);
    return topology;
}

static json_t *read_directory_format(struct perf_file *file, struct reader *r)
{
    file->flaw =
        "it was recorded with --threads, and most of it is in the other files of its directory";
    return read_as(r, "8");
}

static json_t *read_bpf_programs(struct perf_file *file, struct reader *r)
{
    file->bpf_programs = read_span(r, r->left);
    perf_file_read_bpf(file);
    return nullptr;
}

static json_t *read_bpf_types(struct perf_file *file, struct reader *r)
{
    file->bpf_types = read_span(r, r->left);
    perf_file_read_bpf(file);
    return nullptr;
}

/*
 * It lists the online CPUs, with no count, though a proposed change puts one after the first two
 * words.
 */
static json_t *read_cpu_domains(struct perf_file *file, struct reader *r)
{
    json_t *info = read_as(r, "(schedstat_version:4 max_sched_domains:4)");
    const char *cpu = json_integer_at(info, "schedstat_version") >= SCHEDSTAT_WITH_NAMES
                          ? "(cpu:4 domains:*(domain:4 name:s cpumask:s cpulist:s))"
                          : "(cpu:4 domains:*(domain:4 cpumask:s cpulist:s))";
    const struct reader start = *r;

    for (size_t count_size = 0; count_size <= 4; count_size += 4) {
        json_t *cpus = json_array();

        *r = start;
        read_span(r, count_size);
        while (r->left >= 8)
            json_array_append_new(cpus, read_as(r, cpu));
        json_object_set_new(info, "cpus", cpus);
        if (!r->overrun && (!r->left || file->is_pipe))
            break;
    }
    return info;
}

/* Pairs of strings. One of them has a line of "name,type,config" for each event. */
static json_t *read_simpleperf_info(struct perf_file *file, struct reader *r)
{
    json_t *info = json_object();

    while (r->left) {
        json_t *key = json_text(span_of_string(read_string(r)));

        json_object_set_new(info, json_string_value(key),
                            json_text(span_of_string(read_string(r))));
        json_decref(key);
    }
    const char *events = json_string_at(info, "event_type_info");

    for (struct reader lines = reader_over(span_of_string(events ? events : ""), ORDER_UNKNOWN);
         lines.left;) {
        struct reader line = reader_over(read_line(&lines), ORDER_UNKNOWN);
        struct span name = read_span(&line, MIN(strcspn((const char *)line.next, ","), line.left));
        uint64_t type = read_u8(&line) ? read_digits(&line, 10) : UINT64_MAX,
                 config = read_digits(&line, 10);

        array_each (attr, &file->attrs)
            if ((*attr)->type == type && (*attr)->config == config)
                perf_file_name(*attr, name);
    }
    return info;
}

static const struct feature {
    unsigned number;
    const char *key, *layout;
    json_t *(*read)(struct perf_file *, struct reader *);
} features[] = {
    {1, "tracing_data", .read = read_tracing_data},
    {2, "build_ids", .read = read_build_ids},
    {3, "hostname", "s"},
    {4, "kernel", "s"},
    {5, "tool_version", "s"},
    {6, "arch", "s"},
    {7, "cpus", .read = read_cpu_counts},
    {8, "cpu_description", "s"},
    {9, "cpu_id", "s"},
    {10, "memory_kib", "8"},
    {11, "command_line", "*s"},
    {12, "events", .read = read_event_names},
    {13, "cpu_topology", .read = read_topology},
    {14, "numa_nodes", "*(node:4 total_kib:8 free_kib:8 cpus:s)"},
    {15, "branch_stack", "()"},
    {16, "pmus", "*(type:4 name:s)"},
    {17, "groups", "*(name:s leader:4 members:4)"},
    {18, "aux_index", "(entries:8)"},
    {19, "stat", "()"},
    {20, "caches", "(version:4 levels:*(level:4 line_size:4 sets:4 ways:4 type:s size:s cpus:s))"},
    {21, "sample_time", "(first:8 last:8)"},
    {22, "memory_topology", .read = read_memory_topology},
    {23, "clock_resolution_ns", "8"},
    {24, "directory_format", .read = read_directory_format},
    {25, "bpf_programs", .read = read_bpf_programs},
    {26, "bpf_types", .read = read_bpf_types},
    {27, "compression", "(version:4 type:4 level:4 ratio:4 mmap_bytes:4)"},
    {28, "cpu_pmu_capabilities", "=s"},
    {29, "clock_data", "(version:4 clockid:4 wall_ns:8 clock_ns:8)"},
    {30, "hybrid_cpus", "=s"},
    {31, "pmu_capabilities", "*(capabilities:=s name:s)"},
    {32, "cpu_domain_info", .read = read_cpu_domains},
    {33, "elf_machine", "(machine:4 flags:4)"},
    {34, "cache_line_bytes", "4"},
    {35, "memory_ranges", "*(base:x length:8 node:4 local_id:1 remote_id:1)"},
    {36, "boot_id", "s"},
    {129, "simpleperf", .read = read_simpleperf_info},
};

/* A pipe ends its features with an empty one, numbered one past the last that its writer knows. */
void perf_file_read_feature(struct perf_file *file, uint64_t number, struct span content)
{
    struct reader r = reader_over(content, file->order);
    const struct feature *feature = features, *end = features + COUNT_OF(features);

    while (feature < end && feature->number != number)
        feature++;
    json_t *value = feature == end  ? nullptr
                    : feature->read ? feature->read(file, &r)
                                    : read_as(&r, feature->layout);

    if (value && !r.overrun)
        json_object_set(file->recorder, feature->key, value);
    json_decref(value);
    if (!content.size || (feature < end && !r.overrun))
        return;
    if (!json_object_get(file->recorder, "skipped_features"))
        json_object_set_new(file->recorder, "skipped_features", json_array());
    json_array_append_new(json_object_get(file->recorder, "skipped_features"),
                          json_unsigned(number));
}
