#include "pack/unwrapper.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum { INPUT_BYTES = 128 << 10, MAGIC_BYTES = 4, GZIP_WINDOW_BITS = 15 + 16 };

enum wrapping { WRAPPING_UNKNOWN, WRAPPING_NONE, WRAPPING_GZIP, WRAPPING_ZSTD };

struct unwrapper {
    input_fn *read;
    void *context;
    bool has_input_ended;
    ZSTD_inBuffer input;
    uint8_t bytes[INPUT_BYTES];

    enum wrapping wrapping;
    bool is_within_stream; /* several may follow each other */
    z_stream gzip;
    ZSTD_DCtx *zstd;
};

struct unwrapper *unwrapper_new(input_fn *read, void *context)
{
    struct unwrapper *unwrapper = allocate(1, sizeof *unwrapper);

    unwrapper->read = read;
    unwrapper->context = context;
    unwrapper->input.src = unwrapper->bytes;
    return unwrapper;
}

void unwrapper_free(struct unwrapper *unwrapper)
{
    if (!unwrapper)
        return;
    inflateEnd(&unwrapper->gzip);
    ZSTD_freeDCtx(unwrapper->zstd);
    free(unwrapper);
}

/* Adds to *filled, which is less than `size`. */
static int read_more(struct unwrapper *unwrapper, uint8_t *bytes, size_t size, size_t *filled,
                     struct error *err)
{
    ssize_t got = unwrapper->has_input_ended
                      ? 0
                      : unwrapper->read(unwrapper->context, bytes + *filled, size - *filled, err);

    unwrapper->has_input_ended = got <= 0;
    *filled += MAX(got, 0);
    return got < 0 ? -1 : 0;
}

static int recognise(struct unwrapper *unwrapper, struct error *err)
{
    while (unwrapper->input.size < MAGIC_BYTES && !unwrapper->has_input_ended)
        if (read_more(unwrapper, unwrapper->bytes, INPUT_BYTES, &unwrapper->input.size, err))
            return -1;
    uint32_t magic = load_uint(unwrapper->bytes, MAGIC_BYTES, ORDER_LITTLE);

    unwrapper->wrapping = WRAPPING_NONE;
    if (magic == ZSTD_MAGICNUMBER ||
        (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START) {
        unwrapper->wrapping = WRAPPING_ZSTD;
        unwrapper->zstd = allocated(ZSTD_createDCtx());
    } else if (memcmp(unwrapper->bytes, "\x1f\x8b\x08", 3) == 0) {
        unwrapper->wrapping = WRAPPING_GZIP;
        if (inflateInit2(&unwrapper->gzip, GZIP_WINDOW_BITS) != Z_OK)
            return fail(err, E_INTERNAL, "zlib cannot start");
    }
    return 0;
}

/* These three move what they can from the input to the output. They return a complaint, or NULL. */
static const char *copy(struct unwrapper *unwrapper, ZSTD_outBuffer *out)
{
    size_t size = MIN(unwrapper->input.size - unwrapper->input.pos, out->size - out->pos);

    memcpy((uint8_t *)out->dst + out->pos, unwrapper->bytes + unwrapper->input.pos, size);
    unwrapper->input.pos += size;
    out->pos += size;
    return nullptr;
}

static const char *inflate_gzip(struct unwrapper *unwrapper, ZSTD_outBuffer *out)
{
    z_stream *gzip = &unwrapper->gzip;

    if (!unwrapper->is_within_stream)
        inflateReset(gzip);
    gzip->next_in = unwrapper->bytes + unwrapper->input.pos;
    gzip->avail_in = unwrapper->input.size - unwrapper->input.pos;
    gzip->next_out = (uint8_t *)out->dst + out->pos;
    gzip->avail_out = out->size - out->pos;
    int status = inflate(gzip, Z_NO_FLUSH);

    unwrapper->input.pos = unwrapper->input.size - gzip->avail_in;
    out->pos = out->size - gzip->avail_out;
    unwrapper->is_within_stream = status != Z_STREAM_END;
    return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR ? nullptr
           : gzip->msg                                                       ? gzip->msg
                                                                             : zError(status);
}

static const char *inflate_zstd(struct unwrapper *unwrapper, ZSTD_outBuffer *out)
{
    size_t status = ZSTD_decompressStream(unwrapper->zstd, out, &unwrapper->input);

    unwrapper->is_within_stream = status != 0;
    return ZSTD_isError(status) ? ZSTD_getErrorName(status) : nullptr;
}

/* Returns 1 if there may be more, 0 at the end, or -1. */
static int step(struct unwrapper *unwrapper, ZSTD_outBuffer *out, struct error *err)
{
    static const char *(*const movers[])(struct unwrapper *, ZSTD_outBuffer *) = {
        [WRAPPING_NONE] = copy, [WRAPPING_GZIP] = inflate_gzip, [WRAPPING_ZSTD] = inflate_zstd};
    ZSTD_inBuffer *input = &unwrapper->input;
    size_t made_before = out->pos;

    if (input->pos == input->size) {
        if (unwrapper->wrapping == WRAPPING_NONE) /* straight to where it is wanted */
            return read_more(unwrapper, out->dst, out->size, &out->pos, err)
                       ? -1
                       : !unwrapper->has_input_ended;
        input->pos = input->size = 0;
        if (read_more(unwrapper, unwrapper->bytes, INPUT_BYTES, &input->size, err))
            return -1;
    }
    if (!input->size && !unwrapper->is_within_stream)
        return 0;
    const char *complaint = movers[unwrapper->wrapping](unwrapper, out);

    if (complaint || (!input->size && out->pos == made_before && unwrapper->is_within_stream))
        return fail(err, E_INVALID, "the compressed file is damaged or cut short: %s",
                    complaint ? complaint : "it ends early");
    return 1;
}

int unwrapper_read(struct unwrapper *unwrapper, size_t size, struct buffer *plain,
                   struct error *err)
{
    ZSTD_outBuffer out = {buffer_reserve(plain, size), size};
    int more = !unwrapper->wrapping && recognise(unwrapper, err) ? -1 : 1;

    while (more > 0 && out.pos < out.size)
        more = step(unwrapper, &out, err);
    plain->size += out.pos;
    return MIN(more, 0);
}
