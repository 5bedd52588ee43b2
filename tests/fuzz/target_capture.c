/*
 * The decoders. An input is a file to upload, or else a live trace: a part "live", and then parts
 * that start with a line "CONTENT STREAM" and go on with bytes for that stream, or that are a line
 * "0 WATERMARK". What a live trace exports is decoded too, as an upload.
 */
#include <stdio.h>
#include <unistr.h>

#include "formats/notes.h"
#include "tests/fuzz/fuzz.h"

enum { PIECE_BYTES = 3000, MAX_STREAMS = 16, MAX_EXPORT_BYTES = 4 << 20 };

struct trial {
    struct capture capture;
    struct buffer contents[MAX_STREAMS];
    json_t *summary;
};

static int load_piece(const struct stream *stream, uint64_t position, struct buffer *out,
                      uint64_t *start, struct error *err)
{
    const struct buffer *content = stream->source;

    assert(position < content->size);
    *start = position - position % PIECE_BYTES;
    put_bytes(out, content->bytes + *start, MIN(content->size - *start, PIECE_BYTES));
    return 0;
}

static int load_no_symbols(void *source, const char *key, struct buffers *sets, struct error *err)
{
    return 0;
}

static void append(struct trial *trial, struct stream_label label, struct span bytes)
{
    struct stream *stream = nullptr;
    size_t count = trial->capture.streams.count;

    array_each (each, &trial->capture.streams)
        stream = strcmp(each->label.name, label.name) == 0 ? each : stream;
    if (!bytes.size || (!stream && count == MAX_STREAMS))
        return;
    if (!stream) {
        stream = array_push(&trial->capture.streams);
        *stream = (struct stream){label, 0, load_piece, &trial->contents[count]};
    }
    put_span(stream->source, bytes);
    stream->size += bytes.size;
}

static void check_texts(const struct column *column, struct vector vector)
{
    for (size_t i = 0; i < vector.cell_count; i++) {
        if (column->optional && vector.cells[i] == CELL_NULL)
            continue;
        struct span text = text_span(cell_text(vector.cells[i]));

        assert(!u8_check(text.bytes, text.size));
        if (column->kind == CELL_JSON)
            assert_is_json(text);
    }
}

static void save_table(const struct table_file *file, json_t *schema)
{
    struct buffer seed = {};

    json_object_set_new(schema, "definition", json_string(""));
    put_json(&seed, schema, false);
    put_string(&seed, PART_SEPARATOR);
    put_span(&seed, buffer_span(&file->bytes));
    save_seed("parquet", buffer_span(&seed));
    buffer_free(&seed);
}

/* Whatever a decoder writes must be fit for the catalog, and must read back as valid text. */
static int check_table(void *context, struct table_file *file, struct error *err)
{
    json_t *description = schema_to_json(file->schema);
    struct schema *schema = schema_from_json(description);

    assert(schema && schema_id(schema) == schema_id(file->schema));
    array_each (group, &file->footer->groups) {
        array_each (column, &schema->columns) {
            const struct chunk *chunk = &group->chunks[column - schema->columns.items];
            struct vector_memory memory = {};
            struct vector vector;
            int status = chunk_decode(span_of(file->bytes.bytes + chunk->offset, chunk->size),
                                      column, group->rows, nullptr, &memory, &vector, err);

            assert(status == 0);
            if (column->kind == CELL_TEXT || column->kind == CELL_JSON)
                check_texts(column, vector);
            vector_memory_clear(&memory);
        }
    }
    save_table(file, description);
    schema_free(schema);
    json_decref(description);
    return 0;
}

static void drop_schema(void *context, struct schema *schema)
{
    schema_free(schema);
}

/* As the indexer does: on from the checkpoint, which is stored as text. NULL if that fails. */
static const struct format *index_to(struct trial *trial, int64_t watermark)
{
    struct error err;

    trial->capture.watermark = MAX(trial->capture.watermark, watermark);
    const struct format *format = format_of_capture(&trial->capture, &err);

    if (!format)
        return nullptr;
    struct table_writer *writer = table_writer_new(false, check_table, nullptr);
    struct buffer stored = {};
    bool failed = decode_with_notes(format, &trial->capture, trial->summary, writer, &err) ||
                  table_writer_finish(writer, &err);

    if (!failed && watermark < INT64_MAX)
        format->list_types(&trial->capture, drop_schema, nullptr, &err);
    put_json(&stored, trial->summary, false);
    json_decref(trial->summary);
    trial->summary = json_loads(buffer_string(&stored), JSON_ALLOW_NUL, nullptr);
    assert(trial->summary);
    buffer_free(&stored);
    table_writer_free(writer);
    return failed ? nullptr : format;
}

static void trial_begin(struct trial *trial)
{
    *trial = (struct trial){{.watermark = INT64_MIN, .load_symbols = load_no_symbols},
                            .summary = json_pack("{s[]}", "loss")};
}

static void trial_clear(struct trial *trial)
{
    for (size_t i = 0; i < MAX_STREAMS; i++)
        buffer_free(&trial->contents[i]);
    free(trial->capture.streams.items);
    json_decref(trial->summary);
}

struct export {
    struct output output; /* first, so that one converts to the other */
    struct buffer whole;
};

static int gather(struct output *output, struct error *err)
{
    struct buffer *whole = &((struct export *)output)->whole;

    put_span(whole, buffer_span(&output->buffer));
    return whole->size > MAX_EXPORT_BYTES ? fail(err, E_IO, "the reader has had enough") : 0;
}

static struct buffer run_export(int (*write)(const struct capture *, struct output *,
                                             struct error *),
                                const struct capture *capture)
{
    struct export export = {.output.drain = gather};
    struct error err;

    if (!write || write(capture, &export.output, &err) || output_flush(&export.output, &err))
        export.whole.size = 0;
    buffer_free(&export.output.buffer);
    return export.whole;
}

static void upload(struct span file)
{
    struct trial trial;

    trial_begin(&trial);
    append(&trial, (struct stream_label){"file", CONTENT_FILE}, file);
    const struct format *format = index_to(&trial, INT64_MAX);
    struct buffer text = run_export(format ? format->export_text : nullptr, &trial.capture);

    buffer_free(&text);
    trial_clear(&trial);
}

/* Returns false once the trace has failed. */
static bool receive(struct trial *trial, struct span part)
{
    struct reader r = reader_over(part, ORDER_UNKNOWN);
    struct stream_label label = {.content = read_digits(&r, 10) % CONTENT_COUNT};
    struct span name = read_line(&r);

    snprintf(label.name, sizeof label.name, "%.*s", (int)name.size, name.bytes);
    if (label.content == CONTENT_NONE)
        return index_to(trial, MIN(strtoll(label.name, nullptr, 10), INT64_MAX - 1));
    if (label.content != CONTENT_FILE && !u8_check(name.bytes, MIN(name.size, FRAME_MAX_NAME_SIZE)))
        append(trial, label, span_of(r.next, r.left));
    return true;
}

static void record(struct reader *parts)
{
    struct trial trial;
    struct error err;
    bool is_sound = true;

    trial_begin(&trial);
    while (parts->left && is_sound)
        is_sound = receive(&trial, read_part(parts));
    if (is_sound)
        index_to(&trial, INT64_MAX);
    const struct format *format = format_of_capture(&trial.capture, &err);
    struct buffer file = run_export(format ? format->export_file : nullptr, &trial.capture);

    upload(buffer_span(&file));
    buffer_free(&file);
    trial_clear(&trial);
}

void fuzz_capture(struct span input)
{
    struct reader parts = reader_over(input, ORDER_UNKNOWN);

    if (span_equal(read_part(&parts), span_of_string("live")))
        record(&parts);
    else
        upload(input);
}
