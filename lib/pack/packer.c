#include "pack/packer.h"

#include <archive.h>

#include "base/pipeline.h"

struct block {
    uint64_t position;
    struct buffer plain, frame;
};

struct packer {
    packer_read_fn *read;
    void *context;
    struct archive *archive;
    bool has_read_failed, has_ended;
    struct error read_failure;

    uint64_t trace, wanted_position, position;
    struct block *peeked, *spare;
    struct pipeline *pipeline;
    ZSTD_CCtx *compressors[PIPELINE_MAX_THREADS];
};

static la_ssize_t read_input(struct archive *archive, void *context, const void **bytes)
{
    struct packer *packer = context;
    struct span span = {0};

    packer->has_read_failed = packer->read(packer->context, &span, &packer->read_failure);
    *bytes = span.bytes;
    return packer->has_read_failed ? -1 : (la_ssize_t)span.size;
}

static int fail_reading(struct packer *packer, struct error *err)
{
    const char *reason = archive_error_string(packer->archive);

    if (!packer->has_read_failed)
        return fail(err, E_INVALID, "the compressed file is damaged or cut short: %s",
                    reason ? reason : "it ends early");
    *err = packer->read_failure;
    return -1;
}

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
    struct frame frame = {FRAME_DATA, packer->trace, block->position, .stream = {FILE_STREAM, CONTENT_FILE}};

    if (!packer->compressors[thread])
        packer->compressors[thread] = allocated(ZSTD_createCCtx());
    frame_encode(&frame, buffer_span(&block->plain), packer->compressors[thread], &block->frame);
}

struct packer *packer_new(packer_read_fn *read, void *context, struct error *err)
{
    struct packer *packer = allocate(1, sizeof *packer);
    struct archive_entry *entry;

    packer->read = read;
    packer->context = context;
    packer->pipeline = pipeline_new(encode_block, packer);
    packer->archive = allocated(archive_read_new());
    archive_read_support_filter_gzip(packer->archive);
    archive_read_support_filter_zstd(packer->archive);
    archive_read_support_format_raw(packer->archive);
    archive_read_support_format_empty(packer->archive);
    int status = archive_read_open(packer->archive, packer, NULL, read_input, NULL);

    if (status == ARCHIVE_OK && (status = archive_read_next_header(packer->archive, &entry)) == ARCHIVE_OK)
        return packer;
    if (status == ARCHIVE_EOF && !packer->has_read_failed)
        error_set(err, E_INVALID, "the capture is empty");
    else
        fail_reading(packer, err);
    packer_free(packer);
    return NULL;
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
    archive_read_free(packer->archive);
    free(packer);
}

/* Fills packer->peeked, unless it is there already. At the end of the input it is empty. */
static int read_block(struct packer *packer, struct error *err)
{
    if (packer->peeked)
        return 0;
    struct block *block = packer->peeked = packer->spare ? packer->spare : allocate(1, sizeof *block);
    la_ssize_t size = archive_read_data(packer->archive, buffer_reserve(&block->plain, FRAME_USUAL_PLAIN_SIZE),
                                        FRAME_USUAL_PLAIN_SIZE);

    packer->spare = NULL;
    if (size < 0 || packer->has_read_failed)
        return fail_reading(packer, err);
    block->plain.size = size;
    block->position = packer->position;
    packer->position += size;
    return 0;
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

        packer->peeked = NULL;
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
