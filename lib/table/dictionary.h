/* Gives each distinct cell of a column a code, counting from 0 in the order that they are met. */
#pragma once

#include <stdint.h>

#include "base/memory.h"

enum { STRIP_MAX_ROWS = 64 };

/* One column of some rows: at least one, and at most STRIP_MAX_ROWS. */
struct strip {
    const uint64_t *cells;
    size_t stride, count;
};

static inline uint64_t strip_cell(struct strip strip, size_t row)
{
    return strip.cells[row * strip.stride];
}

/* All zeros is an empty one. It can hold ROW_GROUP_MAX_ROWS cells. */
struct dictionary {
    ARRAY(uint64_t) cells; /* by code */
    uint16_t *slots;       /* a hash table of every code but 0 */
    unsigned slot_bits;
};

void dictionary_clear(struct dictionary *);

/* Makes room at once for a number of cells, which saves growing by steps. */
void dictionary_reserve(struct dictionary *, size_t cell_count);

/* Writes a code for each row, and adds the cells that are new. */
void dictionary_code(struct dictionary *, struct strip, uint16_t *restrict codes);
