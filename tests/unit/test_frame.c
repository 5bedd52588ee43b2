/* Frames, and docs/protocol.md held against the encoder. */
#include "base/file.h"
#include "proto/frame_stream.h"

#include <stdio.h>
#include <xxhash.h>

#include "testing.h"

static const struct frame sample = {FRAME_DATA,
                                    0x1122334455667788,
                                    0x0102030405060708,
                                    -2,
                                    {"cpu12", CONTENT_FTRACE_RING, ORDER_BIG, 4}};

static void encode_sample(struct frame *frame, struct buffer *plain, struct buffer *out)
{
    ZSTD_CCtx *compressor = ZSTD_createCCtx();

    *frame = sample;
    put_repeated(plain, 'x', 1000);
    frame_encode(frame, buffer_span(plain), compressor, out);
    ZSTD_freeCCtx(compressor);
    assert_int_equal(frame->codec, CODEC_ZSTD);
}

static void frame_is_found_a_byte_at_a_time(void **state)
{
    struct buffer plain = {}, encoded = {}, unpacked = {};
    struct evbuffer *input = evbuffer_new();
    ZSTD_DCtx *decompressor = ZSTD_createDCtx();
    struct frame frame;
    struct span bytes;
    struct error err;

    encode_sample(&frame, &plain, &encoded);
    for (size_t i = 0; i < encoded.size; i++) {
        assert_int_equal(frame_peek(input, &frame, &bytes, &err), 0);
        evbuffer_add(input, encoded.bytes + i, 1);
    }
    assert_int_equal(frame_peek(input, &frame, &bytes, &err), 1);
    assert_string_equal(frame.stream.name, sample.stream.name);
    assert_int_equal(frame.time, sample.time);
    assert_int_equal(frame_unpack(&frame, bytes, decompressor, &unpacked, &err), 0);
    assert_true(span_equal(buffer_span(&unpacked), buffer_span(&plain)));
    ZSTD_freeDCtx(decompressor);
    evbuffer_free(input);
    buffer_free(&plain);
    buffer_free(&encoded);
    buffer_free(&unpacked);
}

static void every_flipped_bit_is_noticed(void **state)
{
    struct buffer plain = {}, encoded = {};
    struct frame frame;
    struct error err;

    encode_sample(&frame, &plain, &encoded);
    size_t size = encoded.size;

    put_repeated(&encoded, 0, FRAME_MAX_HEADER_SIZE);
    for (size_t bit = 0; bit < 8 * size; bit++) {
        encoded.bytes[bit / 8] ^= 1 << bit % 8;
        assert_true(frame_decode_header(buffer_span(&encoded), &frame, &err) < 0 ||
                    frame_verify(&frame, buffer_span(&encoded), &err) < 0);
        encoded.bytes[bit / 8] ^= 1 << bit % 8;
    }
    buffer_free(&plain);
    buffer_free(&encoded);
}

static int read_document(void **state)
{
    struct buffer text = {};
    struct error err;
    int status = file_read("docs/protocol.md", &text, &err);

    *state = (char *)buffer_string(&text);
    return status;
}

static int free_document(void **state)
{
    free(*state);
    return 0;
}

/* The start of the table row that has `name` in backquotes as a whole cell. */
static const char *find_row(const char *document, const char *name)
{
    char cell[64];

    snprintf(cell, sizeof cell, "| `%s` |", name);
    const char *row = strstr(document, cell);

    assert_non_null(row);
    while (row[-1] != '\n')
        row--;
    return row;
}

static void documented_offsets_are_the_encoders(void **state)
{
    struct buffer plain = {}, encoded = {};
    struct frame frame;
    size_t end = 0;

    encode_sample(&frame, &plain, &encoded);
    const struct {
        const char *name;
        uint64_t value;
    } fields[] = {
        {"magic", load_uint((const uint8_t *)"TWFR", 4, ORDER_LITTLE)},
        {"version", FRAME_VERSION},
        {"kind", frame.kind},
        {"header_size", frame.header_size},
        {"header_checksum",
         (uint32_t)XXH3_64bits_withSeed(encoded.bytes + 12, frame.header_size - 12,
                                        load_uint(encoded.bytes, 8, ORDER_LITTLE))},
        {"stored_size", encoded.size - frame.header_size},
        {"payload_checksum", XXH3_64bits(encoded.bytes + frame.header_size, frame.stored_size)},
        {"trace", frame.trace},
        {"position", frame.position},
        {"time", frame.time},
        {"plain_size", plain.size},
        {"codec", frame.codec},
        {"content", frame.stream.content},
        {"byte_order", frame.stream.byte_order},
        {"word_size", frame.stream.word_size},
        {"name_size", strlen(frame.stream.name)},
    };

    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        char *next;
        size_t offset = strtoul(find_row(*state, fields[i].name) + 1, &next, 10),
               size = strtoul(next + 2, nullptr, 10);

        assert_int_equal(offset, end);
        assert_int_equal(load_uint(encoded.bytes + offset, size, ORDER_LITTLE), fields[i].value);
        end += size;
    }
    assert_int_equal(strtoul(find_row(*state, "name") + 1, nullptr, 10), end);
    assert_memory_equal(encoded.bytes + end, "cpu12", 5);
    buffer_free(&plain);
    buffer_free(&encoded);
}

static void documented_numbers_are_the_encoders(void **state)
{
    static const struct {
        const char *name;
        int number;
    } names[] = {
        {"OPEN", FRAME_OPEN},
        {"DATA", FRAME_DATA},
        {"WATERMARK", FRAME_WATERMARK},
        {"CLOSE", FRAME_CLOSE},
        {"OPENED", FRAME_OPENED},
        {"ACK", FRAME_ACK},
        {"ERROR", FRAME_ERROR},
        {"SYNCED", FRAME_SYNCED},
        {"FILE", CONTENT_FILE},
        {"FTRACE_HEADER", CONTENT_FTRACE_HEADER},
        {"FTRACE_RING", CONTENT_FTRACE_RING},
        {"TASK_NAMES", CONTENT_TASK_NAMES},
        {"PERF_PIPE", CONTENT_PERF_PIPE},
        {"SYMBOL_LINKS", CONTENT_SYMBOL_LINKS},
        {"CTF_FILE", CONTENT_CTF_FILE},
        {"NOTES", CONTENT_NOTES},
        {"TASK_CGROUPS", CONTENT_TASK_CGROUPS},
        {"KALLSYMS", CONTENT_KALLSYMS},
    };

    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_int_equal(strtol(find_row(*state, names[i].name) + 1, nullptr, 10), names[i].number);
}

static void documented_examples_are_the_encoders(void **state)
{
    const uint64_t trace = 0x3f9c2a7be01d4c55;
    struct {
        struct frame frame;
        const char *payload;
    } examples[] = {
        {{FRAME_OPEN}, "{\"live\":true}"},
        {{FRAME_DATA, trace, 4096, 0, {"tasks", CONTENT_TASK_NAMES, ORDER_LITTLE, 8}},
         "5000 42 sh\n"},
        {{FRAME_WATERMARK, trace, 0, 1000000000}, ""},
        {{FRAME_ACK, 0, 3}, ""},
    };
    const char *next = *state;

    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        struct buffer encoded = {}, dump = {};

        frame_encode(&examples[i].frame, span_of_string(examples[i].payload), nullptr, &encoded);
        put_string(&dump, "```hex");
        for (size_t at = 0; at < encoded.size; at++)
            put_format(&dump, "%c%02x", at % 16 ? ' ' : '\n', encoded.bytes[at]);
        put_string(&dump, "\n```");
        assert_non_null(next = strstr(next + 1, "```hex"));
        if (strncmp(next, buffer_string(&dump), dump.size) != 0)
            fail_msg("example %zu should be:\n%s", i + 1, buffer_string(&dump));
        buffer_free(&encoded);
        buffer_free(&dump);
    }
    assert_null(strstr(next + 1, "```hex"));
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frame_is_found_a_byte_at_a_time),
        cmocka_unit_test(every_flipped_bit_is_noticed),
        cmocka_unit_test(documented_offsets_are_the_encoders),
        cmocka_unit_test(documented_numbers_are_the_encoders),
        cmocka_unit_test(documented_examples_are_the_encoders),
    };

    return cmocka_run_group_tests(tests, read_document, free_document);
}
