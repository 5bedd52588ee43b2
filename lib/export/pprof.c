/* A profile as pprof's profile.proto, in gzip. */
#include <zlib.h>

#include "export/export.h"
#include "export/protobuf.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING_TABLE = 6,
    PROFILE_COMMENT = 13,
};
enum { VALUE_TYPE_TYPE = 1, VALUE_TYPE_UNIT = 2 };
enum { SAMPLE_LOCATION_ID = 1, SAMPLE_VALUE = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_STR = 2 };
enum { MAPPING_ID = 1, MAPPING_FILENAME = 5, MAPPING_HAS_FUNCTIONS = 7 };
enum { LOCATION_ID = 1, LOCATION_MAPPING_ID = 2, LOCATION_LINE = 4 };
enum { LINE_FUNCTION_ID = 1 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2 };

struct pprof {
    struct buffer message, string_table;
    struct text_pool strings; /* with a mapping's name as what is derived, once it is written */
    size_t string_count;
};

static const struct text *intern(struct pprof *pprof, struct span string)
{
    const struct text *text = text_intern(&pprof->strings, string);

    if (text->number == pprof->string_count) {
        pprof->string_count++;
        protobuf_bytes(&pprof->string_table, PROFILE_STRING_TABLE, string);
    }
    return text;
}

static void put_name(struct pprof *pprof, unsigned field, const char *name)
{
    protobuf_integer(&pprof->message, field, intern(pprof, span_of_string(name))->number);
}

static void put_sample_type(struct pprof *pprof, const char *type, const char *unit)
{
    size_t start = protobuf_begin(&pprof->message, PROFILE_SAMPLE_TYPE);

    put_name(pprof, VALUE_TYPE_TYPE, type);
    put_name(pprof, VALUE_TYPE_UNIT, unit);
    protobuf_end(&pprof->message, start);
}

static void put_sample(struct pprof *pprof, const struct call_stack *stack)
{
    struct buffer *out = &pprof->message;
    size_t sample = protobuf_begin(out, PROFILE_SAMPLE);
    size_t locations = protobuf_begin(out, SAMPLE_LOCATION_ID);

    for (size_t i = stack->depth; i--;)
        put_varint(out, stack->frames[i]->number + 1);
    protobuf_end(out, locations);
    protobuf_integer(out, SAMPLE_VALUE, stack->count);
    protobuf_integer(out, SAMPLE_VALUE, stack->weight);
    if (stack->comm) {
        size_t label = protobuf_begin(out, SAMPLE_LABEL);

        put_name(pprof, LABEL_KEY, "comm");
        put_name(pprof, LABEL_STR, stack->comm->bytes);
        protobuf_end(out, label);
    }
    protobuf_end(out, sample);
}

/* Returns its id. It has its functions, so pprof looks for no file. */
static uint64_t put_mapping(struct pprof *pprof, const struct text *module)
{
    const struct text *name =
        intern(pprof, module ? text_span(module) : span_of_string("[unknown]"));
    struct buffer *out = &pprof->message;

    if (!map_get(&pprof->strings.derived, name->number)) {
        size_t mapping = protobuf_begin(out, PROFILE_MAPPING);

        map_put(&pprof->strings.derived, name->number, name);
        protobuf_integer(out, MAPPING_ID, name->number + 1);
        protobuf_integer(out, MAPPING_FILENAME, name->number);
        protobuf_integer(out, MAPPING_HAS_FUNCTIONS, true);
        protobuf_end(out, mapping);
    }
    return name->number + 1;
}

/* A frame is both a function and its one location. */
static void put_frame(struct pprof *pprof, const struct call_frame *frame)
{
    struct buffer *out = &pprof->message;
    uint64_t mapping = put_mapping(pprof, frame->module);
    size_t start = protobuf_begin(out, PROFILE_FUNCTION);

    protobuf_integer(out, FUNCTION_ID, frame->number + 1);
    put_name(pprof, FUNCTION_NAME, frame->name->bytes);
    protobuf_end(out, start);

    start = protobuf_begin(out, PROFILE_LOCATION);
    protobuf_integer(out, LOCATION_ID, frame->number + 1);
    protobuf_integer(out, LOCATION_MAPPING_ID, mapping);
    size_t line = protobuf_begin(out, LOCATION_LINE);

    protobuf_integer(out, LINE_FUNCTION_ID, frame->number + 1);
    protobuf_end(out, line);
    protobuf_end(out, start);
}

static int put_gzip(struct buffer *out, struct buffer *plain, struct error *err)
{
    enum { WITH_GZIP_HEADER = 16, MEMORY_LEVEL = 8 };
    z_stream stream = {.next_in = plain->bytes, .avail_in = plain->size};

    if (plain->size > INT32_MAX ||
        deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + WITH_GZIP_HEADER, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return fail(err, E_LIMIT, "the profile is too large for pprof");
    stream.avail_out = deflateBound(&stream, plain->size);
    stream.next_out = buffer_reserve(out, stream.avail_out);
    deflate(&stream, Z_FINISH); /* which cannot fail with that much room */
    out->size += stream.total_out;
    deflateEnd(&stream);
    return 0;
}

int export_pprof(struct export *export, struct error *err)
{
    const struct profile *profile = &export->profile;
    char *warning = export_warning(export);
    struct pprof pprof = {};

    intern(&pprof, span_of_string(""));
    put_sample_type(&pprof, "samples", "count");
    put_sample_type(&pprof, profile->event,
                    strcmp(profile->unit, "nanoseconds") == 0 ? profile->unit : "count");
    array_each (stack, &profile->stacks)
        put_sample(&pprof, *stack);
    array_each (frame, &profile->frames)
        put_frame(&pprof, *frame);
    if (warning)
        put_name(&pprof, PROFILE_COMMENT, warning);
    put_span(&pprof.message, buffer_span(&pprof.string_table));
    int status = put_gzip(&export->output->buffer, &pprof.message, err);

    buffer_free(&pprof.message);
    buffer_free(&pprof.string_table);
    text_pool_clear(&pprof.strings);
    free(warning);
    return status;
}
