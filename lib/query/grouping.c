#include "query/grouping.h"

enum { MAX_LOCALS = 1 << 16 };

void grouping_clear(struct grouping *grouping)
{
    text_pool_clear(&grouping->texts);
    text_pool_clear(&grouping->packed);
    free(grouping->keys.items);
}

uint32_t grouping_find(struct grouping *grouping, const struct value *keys)
{
    uint64_t words[MAX_GROUP_KEYS + 1];
    struct value kept[MAX_GROUP_KEYS];
    size_t count = grouping->key_count;

    /* Equal numbers are one key whatever their type, so each value adds only its class. */
    words[count] = 0;
    for (size_t i = 0; i < count; i++) {
        kept[i] = keys[i];
        if (value_points_to_text(keys[i]))
            kept[i].bits =
                cell_of_text(text_intern(&grouping->texts, text_span(cell_text(keys[i].bits))));
        unsigned class = !keys[i].kind                   ? 0
                         : keys[i].is_list               ? 1
                         : value_points_to_text(keys[i]) ? 2
                                                         : 3 + value_is_negative(keys[i]);

        words[i] = kept[i].bits;
        words[count] = words[count] << 3 | class;
    }
    uint32_t group =
        text_intern(&grouping->packed, span_of(words, (count + 1) * sizeof *words))->number;

    if (group == grouping->group_count) {
        grouping->group_count++;
        for (size_t i = 0; i < count; i++)
            *array_push(&grouping->keys) = kept[i];
    }
    return group;
}

/* Where the product of the counts is too large to index by, numbers the pairs that do occur. */
static size_t number_pairs(const uint16_t *locals, const uint16_t *codes, size_t count,
                           uint16_t *combined)
{
    struct map numbers = {};

    for (size_t i = 0; i < count; i++) {
        uint64_t pair = (uint64_t)locals[i] << 16 | codes[i];
        uintptr_t number = (uintptr_t)map_get(&numbers, pair);

        if (!number)
            map_put(&numbers, pair, (void *)(number = numbers.count + 1));
        combined[i] = number - 1;
    }
    size_t pair_count = numbers.count;

    map_clear(&numbers, nullptr);
    return pair_count;
}

/* Splits each local by one more key. */
static void refine(struct assignment *assignment, struct slice *slice, const struct vector *key)
{
    const uint16_t *restrict locals = assignment->locals, *restrict codes = slice_codes(slice, key);
    size_t count = slice->row_count, radix = key->cell_count;

    if (assignment->local_count == 1) {
        assignment->locals = codes;
        assignment->local_count = radix;
        return;
    }
    uint16_t *restrict combined = slice_allocate(slice, count, sizeof *combined);

    assignment->locals = combined;
    if (assignment->local_count * radix > MIN(MAX_LOCALS, 4 * count)) {
        assignment->local_count = number_pairs(locals, codes, count, combined);
        return;
    }
    assignment->local_count *= radix;
    for (size_t i = 0; i < count; i++)
        combined[i] = locals[i] * radix + codes[i];
}

/* Counts run by run, which also leaves a row of each local in assignment->groups. */
static void count_locals(struct assignment *assignment, const struct slice *slice)
{
    const uint16_t *locals = assignment->locals;
    size_t count = slice->row_count;

    memset(assignment->sizes, 0, assignment->local_count * sizeof *assignment->sizes);
    for (size_t first = 0, end; first < count; first = end) {
        uint16_t local = locals[first];
        uint64_t four_of_them = local * UINT64_C(0x0001000100010001);

        end = assignment->local_count == 1 ? count : first + 1;
        while (end + 4 <= count && memcmp(locals + end, &four_of_them, 8) == 0)
            end += 4;
        assignment->sizes[local] += end - first;
        assignment->groups[local] = slice->rows[first];
    }
}

struct assignment assignment_of(struct slice *slice, const struct series *keys, size_t key_count)
{
    struct assignment assignment = {.locals = codes_all_zero(), .local_count = 1};

    for (size_t key = 0; key < key_count; key++)
        if (keys[key].vector.cell_count > 1)
            refine(&assignment, slice, &keys[key].vector);
    assignment.groups = slice_allocate(slice, assignment.local_count, sizeof *assignment.groups);
    assignment.sizes = slice_allocate(slice, assignment.local_count, sizeof *assignment.sizes);
    count_locals(&assignment, slice);
    return assignment;
}

void grouping_assign(struct grouping *grouping, struct assignment *assignment,
                     const struct series *keys)
{
    struct value values[MAX_GROUP_KEYS];

    for (size_t local = 0; local < assignment->local_count; local++) {
        if (!assignment->sizes[local])
            continue;
        for (size_t key = 0; key < grouping->key_count; key++)
            values[key] = series_at(&keys[key], assignment->groups[local]);
        assignment->groups[local] = grouping_find(grouping, values);
    }
}
