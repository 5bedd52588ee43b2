#include "table/dictionary.h"

#include "base/map.h"

enum { MOST_SLOT_BITS = 16, SLOTS_PER_CELL = 4 };

void dictionary_clear(struct dictionary *dictionary)
{
    free(dictionary->cells.items);
    free(dictionary->slots);
    *dictionary = (struct dictionary){};
}

static inline size_t first_slot(const struct dictionary *dictionary, uint64_t cell)
{
    return hash_u64(cell) >> (64 - dictionary->slot_bits);
}

static inline uint16_t *find_slot(const struct dictionary *dictionary, uint64_t cell)
{
    size_t slot = first_slot(dictionary, cell), mask = ((size_t)1 << dictionary->slot_bits) - 1;

    while (dictionary->slots[slot] && dictionary->cells.items[dictionary->slots[slot]] != cell)
        slot = (slot + 1) & mask;
    return &dictionary->slots[slot];
}

void dictionary_reserve(struct dictionary *dictionary, size_t cell_count)
{
    unsigned bits = dictionary->slot_bits;

    while (bits < MOST_SLOT_BITS && (SLOTS_PER_CELL * cell_count) >> bits)
        bits++;
    if (bits == dictionary->slot_bits)
        return;
    free(dictionary->slots);
    dictionary->slots = allocate((size_t)1 << bits, sizeof *dictionary->slots);
    dictionary->slot_bits = bits;
    for (size_t code = 1; code < dictionary->cells.count; code++)
        *find_slot(dictionary, dictionary->cells.items[code]) = code;
}

static inline uint16_t code_of(struct dictionary *dictionary, uint64_t cell)
{
    uint16_t *slot = find_slot(dictionary, cell);

    if (!*slot && cell != dictionary->cells.items[0]) {
        *slot = dictionary->cells.count;
        *array_push(&dictionary->cells) = cell;
    }
    return *slot;
}

/*
 * Each cell first takes the code in its slot, right or wrong. With no branch to mispredict, the
 * cache misses of a whole strip overlap.
 */
void dictionary_code(struct dictionary *dictionary, struct strip strip, uint16_t *restrict codes)
{
    uint8_t wrong[STRIP_MAX_ROWS] = {};
    size_t wrong_count = 0;

    if (!dictionary->cells.count)
        *array_push(&dictionary->cells) = strip_cell(strip, 0);
    dictionary_reserve(dictionary, dictionary->cells.count + strip.count);
    for (size_t row = 0; row < strip.count; row++)
        codes[row] = dictionary->slots[first_slot(dictionary, strip_cell(strip, row))];
    for (size_t row = 0; row < strip.count; row++) {
        wrong[wrong_count] = row;
        wrong_count += dictionary->cells.items[codes[row]] != strip_cell(strip, row);
    }
    for (size_t i = 0; i < wrong_count; i++)
        codes[wrong[i]] = code_of(dictionary, strip_cell(strip, wrong[i]));
}
