#include "pack/packer.h"

#include <inttypes.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/pipeline.h"
#include "proto/frame_stream.h"

struct block {
    uint64_t position;
    struct buffer plain, frame;
};

struct packer {
    struct unwrapper *input;
    bool has_ended;
    int copy_fd; /* or -1 */
    uint64_t trace, wanted_position, position;
    struct block *peeked, *spare;
    XXH3_state_t *digest;
    struct pipeline *pipeline;
    ZSTD_CCtx *compressors[PIPELINE_MAX_THREADS];
};

static void free_block(struct block *block)
{
    if (!block)
        return;
    buffer_free(&block->plain);
    buffer_free(&block->frame);
    free(block);
}

/* Runs on any thread. */
static void encode_block(void *item, unsigned thread, void *context)
{
    struct packer *packer = context;
    struct block *block = item;
    struct frame frame = {FRAME_DATA, packer->trace, block->position,
                          .stream = {FILE_STREAM, CONTENT_FILE}};

    if (!packer->compressors[thread])
        packer->compressors[thread] = allocated(ZSTD_createCCtx());
    frame_encode(&frame, buffer_span(&block->plain), packer->compressors[thread], &block->frame);
}

struct packer *packer_new(input_fn *read, void *context)
{
    struct packer *packer = allocate(1, sizeof *packer);

    packer->input = unwrapper_new(read, context);
    packer->copy_fd = -1;
    XXH3_128bits_reset(packer->digest = allocated(XXH3_createState()));
    packer->pipeline = pipeline_new(encode_block, packer);
    return packer;
}

void packer_free(struct packer *packer)
{
    if (!packer)
        return;
    for (struct block *block; (block = pipeline_take(packer->pipeline, true));)
        free_block(block);
    pipeline_free(packer->pipeline);
    for (size_t i = 0; i < PIPELINE_MAX_THREADS; i++)
        ZSTD_freeCCtx(packer->compressors[i]);
    free_block(packer->peeked);
    free_block(packer->spare);
    XXH3_freeState(packer->digest);
    unwrapper_free(packer->input);
    free(packer);
}

/* Fills packer->peeked, unless it is there already. At the end of the input it is empty. */
static int read_block(struct packer *packer, struct error *err)
{
    if (packer->peeked)
        return 0;
    struct block *block = packer->peeked =
        packer->spare ? packer->spare : allocate(1, sizeof *block);

    packer->spare = nullptr;
    if (unwrapper_read(packer->input, FRAME_USUAL_PLAIN_SIZE, &block->plain, err))
        return -1;
    XXH3_128bits_update(packer->digest, block->plain.bytes, block->plain.size);
    block->position = packer->position;
    packer->position += block->plain.size;
    return packer->position ? 0 : fail(err, E_INVALID, "the capture is empty");
}

int packer_peek(struct packer *packer, struct span *start, struct error *err)
{
    if (read_block(packer, err))
        return -1;
    *start = buffer_span(&packer->peeked->plain);
    return 0;
}

void packer_aim(struct packer *packer, uint64_t trace, uint64_t position)
{
    packer->trace = trace;
    packer->wanted_position = position;
}

void packer_copy_to(struct packer *packer, int fd)
{
    packer->copy_fd = fd;
}

static void recycle(struct packer *packer, struct block *block)
{
    free_block(packer->spare);
    packer->spare = block;
    block->plain.size = block->frame.size = 0;
}

int packer_next(struct packer *packer, struct span *frame, struct error *err)
{
    while (!packer->has_ended && !pipeline_is_full(packer->pipeline)) {
        if (read_block(packer, err))
            return -1;
        struct block *block = packer->peeked;

        if (packer->copy_fd >= 0 && fd_write_all(packer->copy_fd, buffer_span(&block->plain)))
            return fail_errno(err, "writing a temporary copy");
        packer->peeked = nullptr;
        packer->has_ended = !block->plain.size;
        if (packer->has_ended || block->position < packer->wanted_position)
            recycle(packer, block);
        else
            pipeline_submit(packer->pipeline, block);
    }
    struct block *done = pipeline_take(packer->pipeline, true);

    if (!done)
        return 0;
    *frame = buffer_span(&done->frame);
    recycle(packer, done);
    return 1;
}

void packer_put_close(struct packer *packer, const char *name, struct buffer *out)
{
    XXH128_hash_t hash = XXH3_128bits_digest(packer->digest);
    json_t *closing =
        json_pack("{so ss*}", "digest",
                  json_sprintf("%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64), "name", name);

    frame_encode_json((struct frame){FRAME_CLOSE, packer->trace}, closing, out);
    json_decref(closing);
}
