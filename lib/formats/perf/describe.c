/* What a trace's summary says of a perf capture. */
#include "formats/perf/decoder.h"

static json_t *describe_events(struct perf_decoder *decoder)
{
    json_t *events = json_array();

    array_each (attr, &decoder->file.attrs) {
        char *name = perf_event_name(decoder, *attr);
        struct buffer text = {};

        put_attr(&text, *attr);
        json_array_append_new(events, json_pack("{so ss}", "name", json_text(span_of_string(name)),
                                                "attr", buffer_string(&text)));
        buffer_free(&text);
        free(name);
    }
    return events;
}

static json_t *describe_build_ids(const struct perf_file *file)
{
    json_t *list = json_array();

    array_each (entry, &file->build_ids)
        json_array_append_new(list,
                              json_pack("{so ss}", "path", json_text(span_of_string(entry->path)),
                                        "build_id", entry->key.text));
    return list;
}

static const char *aux_name(uint32_t type)
{
    static const char *const names[] = {"unknown", "intel_pt",    "intel_bts", "cs_etm",
                                        "arm_spe", "s390_cpumsf", "hisi_ptt",  "vpa_dtl"};

    return names[type < COUNT_OF(names) ? type : 0];
}

/* Under the names that ftrace has for the same clocks. */
static const char *clock_name(const struct perf_file *file)
{
    static const char *const names[] = {
        [0] = "realtime", [1] = "mono", [4] = "mono_raw", [7] = "boot", [11] = "tai"};
    const struct attr *attr = perf_file_attr(file, 0);

    if (!attr || !attr_member(attr, "use_clockid"))
        return "perf";
    uint64_t id = attr_member(attr, "clockid");

    return id < COUNT_OF(names) && names[id] ? names[id] : "other";
}

void perf_describe(struct perf_decoder *decoder, uint64_t aux_bytes, json_t *summary)
{
    const struct perf_file *file = &decoder->file;
    json_t *recorder = file->recorder, *clocks = json_object_get(recorder, "clock_data");
    json_t *events = describe_events(decoder);
    size_t word_size =
        decoder->formats.formats.count ? decoder->kernel.long_size : perf_file_word_size(file);

    json_object_update_new(recorder, json_pack("{so so sO}", "events", events, "build_ids",
                                               describe_build_ids(file), "skipped_records",
                                               decoder->skipped_records));
    if (file->aux_type || aux_bytes)
        json_object_set_new(recorder, "aux",
                            json_pack("{ss sI sb}", "type", aux_name(file->aux_type), "bytes",
                                      (json_int_t)aux_bytes, "decoded",
                                      file->aux_type == AUX_S390_CPUMSF));
    json_object_update_new(
        summary, json_pack("{sO ss ss sO* so*}", "recorder", recorder, "byte_order",
                           file->order == ORDER_BIG ? "big" : "little", "clock", clock_name(file),
                           "host", json_object_get(recorder, "hostname"), "word_size",
                           word_size ? json_integer((json_int_t)word_size) : nullptr));
    if (clocks)
        json_object_set_new(
            summary, "wall_offset_ns",
            json_integer(json_integer_at(clocks, "wall_ns") - json_integer_at(clocks, "clock_ns")));
    else if (strcmp(clock_name(file), "realtime") == 0)
        json_object_set_new(summary, "wall_offset_ns", json_integer(0));
}
