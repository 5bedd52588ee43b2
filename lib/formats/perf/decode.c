/* Decodes a perf capture into tables, a round at a time. */
#include "formats/perf/decoder.h"
#include "formats/perf/perf.h"
#include "formats/perf/rounds.h"

struct run {
    struct perf_decoder decoder;
    struct rounds rounds;
    bool is_growing;

    /* The rounds that have ended, and where the last of them began and the next does. */
    int64_t round_count;
    uint64_t last_round_position, round_position;
    uint64_t aux_bytes, malformed_count;
};

struct schema *perf_schema_new(const char *type, struct span definition)
{
    struct schema *schema = schema_new(type, definition);
    const struct column number = {.kind = CELL_INT, .optional = true};

    schema_add(schema, nullptr, "cpu", number);
    schema_add(schema, "task", "pid", number);
    schema_add(schema, "task", "tid", number);
    schema_add(schema, "task", "comm", (struct column){.kind = CELL_TEXT, .optional = true});
    return schema;
}

uint64_t *perf_counter(struct perf_decoder *decoder, uint64_t id)
{
    uint64_t *last = map_get(&decoder->counters, id);

    if (!last)
        map_put(&decoder->counters, id, last = arena_allocate(&decoder->memory, sizeof *last));
    return last;
}

static void add_loss_on(struct perf_decoder *decoder, int64_t cpu, struct loss loss)
{
    char *stream = cpu < 0 ? nullptr : string_format("cpu%d", (int)cpu);

    loss.stream = stream;
    loss.to = loss.to ? loss.to : TIME_UNKNOWN;
    loss_add(decoder->loss, loss);
    free(stream);
}

void perf_add_loss(struct perf_decoder *decoder, enum loss_cause cause, int64_t cpu, int64_t ts,
                   uint64_t count, const char *detail)
{
    add_loss_on(decoder, cpu, (struct loss){cause, nullptr, TIME_UNKNOWN, ts, count, detail});
}

void perf_add_overrun(struct perf_decoder *decoder, int64_t cpu, int64_t ts, uint64_t count)
{
    add_loss_on(decoder, cpu,
                (struct loss){LOSS_RING_OVERRUN, nullptr, recent_safe_time(&decoder->recent, cpu),
                              ts, count});
}

static void count_skipped(struct perf_decoder *decoder, uint32_t type)
{
    char key[16];

    snprintf(key, sizeof key, "%u", type);
    if (json_object_size(decoder->skipped_records) < 256)
        json_object_set_new(decoder->skipped_records, key,
                            json_integer(json_integer_at(decoder->skipped_records, key) + 1));
}

static void add_record(struct run *run, struct attr *attr, const struct perf_record *record)
{
    struct perf_decoder *decoder = &run->decoder;

    if (record->type == RECORD_SAMPLE)
        run->malformed_count += !perf_add_sample(decoder, attr, record);
    else if (record->type == RECORD_AUX_PAGE)
        run->malformed_count += !cpumsf_add_page(decoder, record);
    else if (record->type == RECORD_AUXTRACE)
        run->aux_bytes +=
            record->body.size >= 8 ? load_uint(record->body.bytes, 8, decoder->file.order) : 0;
    else if (!perf_add_side_band(decoder, attr, record))
        count_skipped(decoder, record->type);
}

static int queue_aux_pages(struct run *run, const struct perf_record *record, struct error *err)
{
    struct perf_file *file = &run->decoder.file;
    struct reader r = reader_over(record->body, file->order);
    struct buffer *body = &run->decoder.scratch;
    struct span page;

    read_span(&r, 32);
    uint32_t cpu = read_u32(&r);

    for (uint64_t at = 0; at + CPUMSF_PAGE_SIZE <= record->payload_size; at += CPUMSF_PAGE_SIZE) {
        if (window_read(&file->records.window, record->payload_position + at, CPUMSF_PAGE_SIZE,
                        &page, err))
            return -1;
        body->size = 0;
        put_uint(body, cpu, 4, ORDER_BIG);
        put_span(body, page);
        rounds_add(&run->rounds, &(struct perf_record){RECORD_AUX_PAGE, .body = buffer_span(body)},
                   nullptr, cpumsf_page_time(page));
    }
    return 0;
}

static int queue(struct run *run, const struct perf_record *record, struct error *err)
{
    struct perf_file *file = &run->decoder.file;

    if (record->type < RECORD_ATTR) {
        struct attr *attr = record_attr(file, record);

        rounds_add(&run->rounds, record, attr, attr ? (int64_t)record_time(attr, record) : 0);
        return 0;
    }
    int absorbed = perf_file_absorb(file, record, err);

    if (absorbed)
        return MIN(absorbed, 0);
    rounds_add(&run->rounds, record, nullptr, 0);
    return record->type == RECORD_AUXTRACE && file->aux_type == AUX_S390_CPUMSF
               ? queue_aux_pages(run, record, err)
               : 0;
}

/* Returns 1 if the round has ended, 0 if the records have, or -1. */
static int read_round(struct run *run, struct error *err)
{
    struct perf_record record;
    int found;

    while ((found = record_next(&run->decoder.file.records, &record, err)) > 0) {
        if (record.type != RECORD_FINISHED_ROUND && queue(run, &record, err))
            return -1;
        if (record.type == RECORD_FINISHED_ROUND || rounds_is_full(&run->rounds))
            break;
    }
    return found;
}

/* Takes what is due, and adds it unless an earlier run has. */
static void end_round(struct run *run, bool is_last, bool is_new)
{
    struct perf_record record;
    struct attr *attr;

    rounds_end(&run->rounds, is_last);
    while (rounds_take(&run->rounds, &record, &attr))
        if (is_new)
            add_record(run, attr, &record);
    run->round_count++;
    run->last_round_position = run->round_position;
    run->round_position = run->decoder.file.records.position;
}

/* There is no way to find the next record after one that makes no sense. */
static int decode_rounds(struct run *run, struct error *err)
{
    struct perf_decoder *decoder = &run->decoder;
    int found;

    while ((found = read_round(run, err)) > 0)
        end_round(run, false, true);
    if (found < 0 && err->code != E_BAD_CAPTURE && err->code != E_DAMAGED)
        return -1;
    if (run->is_growing)
        return found;
    struct loss loss = {LOSS_TRUNCATED_CAPTURE, nullptr,
                        run->rounds.released ? run->rounds.released : TIME_UNKNOWN, TIME_UNKNOWN,
                        .detail = decoder->file.flaw};

    end_round(run, true, true);
    if (found < 0) {
        loss.cause = err->code == E_DAMAGED ? LOSS_DAMAGED_STORAGE : LOSS_DAMAGED_CAPTURE;
        loss.detail = err->message;
    }
    if (loss.detail || record_reader_is_cut(&decoder->file.records))
        loss_add(decoder->loss, loss);
    return decoder->file.attrs.count ? 0
           : found < 0               ? -1
                                     : fail(err, E_BAD_CAPTURE, "the capture describes no event");
}

static json_t *make_checkpoint(const struct run *run)
{
    const struct perf_decoder *decoder = &run->decoder;
    json_t *counters = json_array();
    size_t position = 0;

    for (struct map_entry *entry; (entry = map_next(&decoder->counters, &position));)
        json_array_append_new(
            counters, json_pack("[II]", (json_int_t)entry->key, *(const json_int_t *)entry->value));
    return json_pack(
        "{sI sI sI sI sI so so so so}", "rounds", (json_int_t)run->round_count, "position",
        decoder->file.records.has_compressed ? 0 : (json_int_t)run->last_round_position, "released",
        (json_int_t)run->rounds.released, "lost", (json_int_t)decoder->lost_count, "aux_bytes",
        (json_int_t)run->aux_bytes, "ties", tie_counter_to_json(&decoder->ties), "counters",
        counters, "recent", recent_checkpoint(&decoder->recent), "machine",
        machine_checkpoint(&decoder->machine, run->rounds.released));
}

/*
 * The first round is read again for what describes the events, and the last for the records that
 * were not due yet. A compressed stream has no place to start but its beginning.
 */
static int restore(struct run *run, json_t *checkpoint, struct error *err)
{
    struct perf_decoder *decoder = &run->decoder;
    int64_t count = json_integer_at(checkpoint, "rounds"),
            position = json_integer_at(checkpoint, "position");
    size_t index;
    json_t *entry;

    while (run->round_count < count) {
        if (position && run->round_count == 1) {
            rounds_clear(&run->rounds);
            run->rounds = (struct rounds){};
            run->round_count = count - 1;
            run->round_position = decoder->file.records.position = position;
        }
        if (run->round_count == count - 1)
            run->rounds.limit = run->rounds.newest = json_integer_at(checkpoint, "released");
        int found = read_round(run, err);

        if (found <= 0)
            return found ? -1 : fail(err, E_INTERNAL, "the checkpoint lies past the end");
        end_round(run, false, false);
    }
    machine_restore(&decoder->machine, json_object_get(checkpoint, "machine"));
    decoder->ties = tie_counter_from_json(json_object_get(checkpoint, "ties"));
    recent_restore(&decoder->recent, json_object_get(checkpoint, "recent"));
    decoder->lost_count = json_integer_at(checkpoint, "lost");
    run->aux_bytes = json_integer_at(checkpoint, "aux_bytes");
    json_array_foreach (json_object_get(checkpoint, "counters"), index, entry)
        *perf_counter(decoder, json_integer_value(json_array_get(entry, 0))) =
            json_integer_value(json_array_get(entry, 1));
    return 0;
}

static int open_run(struct run *run, const struct capture *capture, struct error *err)
{
    static const char *const modes[] = {nullptr,      "kernel",       "user",
                                        "hypervisor", "guest kernel", "guest user"};
    const struct stream *file = capture_find(capture, CONTENT_FILE);
    struct perf_decoder *decoder = &run->decoder;

    run->is_growing = capture->watermark < INT64_MAX;
    machine_open(&decoder->machine, capture, &decoder->file);
    decoder->stacks.machine = &decoder->machine;
    for (size_t mode = MODE_KERNEL; mode < COUNT_OF(modes); mode++)
        decoder->mode_names[mode] = text_new(&decoder->memory, span_of_string(modes[mode]));
    if (perf_file_open(&decoder->file, file ? file : capture_find(capture, CONTENT_PERF_PIPE), err))
        return -1;
    run->round_position = decoder->file.records.position;
    return file || decoder->file.is_pipe
               ? 0
               : fail(err, E_BAD_CAPTURE, "a live perf stream must be in the pipe format");
}

static void close_run(struct run *run)
{
    struct perf_decoder *decoder = &run->decoder;

    rounds_clear(&run->rounds);
    perf_free_routes(decoder);
    kernel_clear(&decoder->kernel);
    dat_close(&decoder->formats);
    stack_maker_clear(&decoder->stacks);
    machine_close(&decoder->machine);
    perf_file_close(&decoder->file);
    json_decref(decoder->skipped_records);
    recent_clear(&decoder->recent);
    map_clear(&decoder->counters, nullptr);
    buffer_free(&decoder->scratch);
    arena_clear(&decoder->memory);
}

static int decode(const struct capture *capture, json_t *summary, struct table_writer *writer,
                  struct error *err)
{
    json_t *skipped = json_object_get(json_object_get(summary, "recorder"), "skipped_records");
    struct run run = {
        .decoder = {.writer = writer,
                    .loss = json_object_get(summary, "loss"),
                    .skipped_records = skipped ? json_incref(skipped) : json_object()}};
    struct perf_decoder *decoder = &run.decoder;
    bool failed = open_run(&run, capture, err) ||
                  restore(&run, json_object_get(summary, "checkpoint"), err) ||
                  decode_rounds(&run, err);

    table_writer_flush(writer);
    if (!failed) {
        if (run.malformed_count)
            perf_add_loss(decoder, LOSS_DAMAGED_CAPTURE, -1, 0, run.malformed_count,
                          "samples that fit no recorded event");
        perf_describe(decoder, run.aux_bytes, summary);
        json_object_del(summary, "checkpoint");
        if (run.is_growing) {
            json_object_set_new(summary, "checkpoint", make_checkpoint(&run));
            json_object_set_new(summary, "watermark", json_integer(run.rounds.released));
        }
    }
    if (!failed && (failed = decoder->machine.failed))
        *err = decoder->machine.failure;
    close_run(&run);
    return failed ? -1 : 0;
}

static int list_types(const struct capture *capture, schema_fn *receive, void *context,
                      struct error *err)
{
    struct run run = {};
    int found = open_run(&run, capture, err) ? -1 : read_round(&run, err);

    perf_list_sample_types(&run.decoder, receive, context);
    perf_list_side_band_types(receive, context);
    close_run(&run);
    return found > 0 ? 0 : found < 0 ? -1 : fail(err, E_CONFLICT, "the first round has not ended");
}

static int export_file(const struct capture *capture, struct output *output, struct error *err)
{
    return export_range(capture_find(capture, CONTENT_PERF_PIPE), 0, UINT64_MAX, output, err);
}

static bool recognises(struct span start)
{
    return span_starts_with(start, span_of_string("PERFILE2")) ||
           span_starts_with(start, span_of_string("2ELIFREP")) ||
           span_starts_with(start, span_of_string("PERFFILE"));
}

bool perf_is_pipe(struct span start)
{
    return recognises(start) && start.size >= 16 &&
           (load_uint(start.bytes + 8, 8, ORDER_LITTLE) == 16 ||
            load_uint(start.bytes + 8, 8, ORDER_BIG) == 16);
}

const struct format perf_format = {
    .name = "perf",
    .recognises = recognises,
    .live_header = CONTENT_PERF_PIPE,
    .decode = decode,
    .list_types = list_types,
    .export_file = export_file,
};
