/*
 * Memory for rows on their way to a row group. Hundreds of megabytes of rows pass through it, and fresh
 * pages cost more than filling them does, so it comes in equal blocks that are used again and again.
 */
#pragma once

#include <stdint.h>

#include "base/memory.h"

enum { ROW_BLOCK_CELLS = 4096 };

/* All zeros is an empty pool. */
struct row_blocks {
    ARRAY(uint64_t *) spare;
    ARRAY(void *) slabs;
};

uint64_t *row_block_take(struct row_blocks *);
void row_block_give_back(struct row_blocks *, uint64_t *);
void row_blocks_clear(struct row_blocks *);
