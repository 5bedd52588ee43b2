#include "table/row_blocks.h"

#include <sys/mman.h>

enum { SLAB_BYTES = 2 << 20, SMALL_JOB_SLABS = 4 };

/* A small job touches little of each block. A large one is better served by huge pages. */
static void add_slab(struct row_blocks *blocks)
{
    uint64_t *slab = *array_push(&blocks->slabs) = allocated(aligned_alloc(SLAB_BYTES, SLAB_BYTES));

    if (blocks->slabs.count > SMALL_JOB_SLABS)
        madvise(slab, SLAB_BYTES, MADV_HUGEPAGE);
    for (size_t cell = SLAB_BYTES / sizeof *slab; cell;)
        row_block_give_back(blocks, slab + (cell -= ROW_BLOCK_CELLS));
}

uint64_t *row_block_take(struct row_blocks *blocks)
{
    if (!blocks->spare.count)
        add_slab(blocks);
    return blocks->spare.items[--blocks->spare.count];
}

void row_block_give_back(struct row_blocks *blocks, uint64_t *block)
{
    *array_push(&blocks->spare) = block;
}

void row_blocks_clear(struct row_blocks *blocks)
{
    array_each (slab, &blocks->slabs)
        free(*slab);
    free(blocks->slabs.items);
    free(blocks->spare.items);
}
