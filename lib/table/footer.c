/* Field ids and constants are those of parquet.thrift. */
#include "table/footer.h"

#include <inttypes.h>
#include <stdio.h>

#include "table/thrift.h"

enum { TYPE_INT64 = 2, TYPE_DOUBLE = 5, TYPE_BYTE_ARRAY = 6 };
enum { REQUIRED, OPTIONAL, REPEATED };
enum {
    ANNOTATION_NONE = -1,
    ANNOTATION_UTF8,
    ANNOTATION_LIST = 3,
    ANNOTATION_UINT64 = 14,
    ANNOTATION_JSON = 19
};
enum { UNCOMPRESSED, ZSTD = 6 };

const struct column trace_column = {.path = "trace", .kind = CELL_TEXT};

static const struct {
    int type, annotation;
} physical[CELL_KIND_COUNT] = {
    [CELL_INT] = {TYPE_INT64, ANNOTATION_NONE},
    [CELL_UINT] = {TYPE_INT64, ANNOTATION_UINT64},
    [CELL_ADDRESS] = {TYPE_INT64, ANNOTATION_UINT64},
    [CELL_REAL] = {TYPE_DOUBLE, ANNOTATION_NONE},
    [CELL_TEXT] = {TYPE_BYTE_ARRAY, ANNOTATION_UTF8},
    [CELL_JSON] = {TYPE_BYTE_ARRAY, ANNOTATION_JSON},
};

void footer_clear(struct footer *footer)
{
    array_each (group, &footer->groups)
        free(group->chunks);
    free(footer->groups.items);
    *footer = (struct footer){};
}

static size_t file_column_count(const struct schema *schema)
{
    return schema->columns.count + 1;
}

static const struct column *file_column(const struct schema *schema, size_t index)
{
    return index < schema->columns.count ? &schema->columns.items[index] : &trace_column;
}

/* How many parents a column shares with the one before it. */
static size_t parents_kept(const struct schema *schema, size_t index)
{
    return index ? path_shared_parents(file_column(schema, index - 1)->path,
                                       file_column(schema, index)->path)
                 : 0;
}

/* The number of children of the group that starts at a column and is `depth` levels deep. */
static size_t count_children(const struct schema *schema, size_t first, size_t depth)
{
    size_t count = 1;

    for (size_t i = first + 1; i < file_column_count(schema) && parents_kept(schema, i) >= depth;
         i++)
        count += parents_kept(schema, i) == depth;
    return count;
}

struct element {
    struct span name;
    int type, repetition, annotation;
    size_t children;
};

/* Returns 1, for counting. */
static size_t put_element(struct buffer *out, struct element element)
{
    struct thrift_out s = {.out = out};

    if (!element.children)
        thrift_put_i32(&s, 1, element.type);
    thrift_put_i32(&s, 3, element.repetition);
    thrift_put_binary(&s, 4, element.name);
    if (element.children)
        thrift_put_i32(&s, 5, (int32_t)element.children);
    if (element.annotation != ANNOTATION_NONE)
        thrift_put_i32(&s, 6, element.annotation);
    thrift_end(&s);
    return 1;
}

static size_t put_group(struct buffer *out, struct span name, int repetition, int annotation,
                        size_t children)
{
    return put_element(out, (struct element){name, 0, repetition, annotation, children});
}

static size_t put_column_elements(struct buffer *out, const struct schema *schema, size_t index)
{
    const struct column *column = file_column(schema, index);
    size_t parents = path_parent_count(column->path), count = 0;
    struct element leaf = {path_component(column->path, parents), physical[column->kind].type,
                           column->optional ? OPTIONAL : REQUIRED,
                           physical[column->kind].annotation, 0};

    for (size_t depth = parents_kept(schema, index); depth < parents; depth++)
        count += put_group(out, path_component(column->path, depth), REQUIRED, ANNOTATION_NONE,
                           count_children(schema, index, depth + 1));
    if (column->list) {
        count += put_group(out, leaf.name, REQUIRED, ANNOTATION_LIST, 1);
        count += put_group(out, span_of_string("list"), REPEATED, ANNOTATION_NONE, 1);
        leaf.name = span_of_string("element");
    }
    return count + put_element(out, leaf);
}

static void put_schema(struct thrift_out *file, const struct schema *schema)
{
    struct buffer elements = {};
    size_t count = put_group(&elements, span_of_string("event"), REQUIRED, ANNOTATION_NONE,
                             count_children(schema, 0, 0));

    for (size_t i = 0; i < file_column_count(schema); i++)
        count += put_column_elements(&elements, schema, i);
    thrift_put_list(file, 2, THRIFT_STRUCT, count);
    put_span(file->out, buffer_span(&elements));
    buffer_free(&elements);
}

static void put_path(struct thrift_out *metadata, const struct column *column)
{
    size_t components = path_parent_count(column->path) + 1;

    thrift_put_list(metadata, 3, THRIFT_BINARY, components + (column->list ? 2 : 0));
    for (size_t depth = 0; depth < components; depth++)
        thrift_put_bare_binary(metadata->out, path_component(column->path, depth));
    if (column->list) {
        thrift_put_bare_binary(metadata->out, span_of_string("list"));
        thrift_put_bare_binary(metadata->out, span_of_string("element"));
    }
}

static void put_statistics(struct thrift_out *metadata, uint64_t null_count, struct span least,
                           struct span greatest)
{
    struct thrift_out statistics = thrift_put_struct(metadata, 12);

    thrift_put_i64(&statistics, 3, (int64_t)null_count);
    thrift_put_binary(&statistics, 5, greatest);
    thrift_put_binary(&statistics, 6, least);
    thrift_end(&statistics);
}

static void put_chunk(struct buffer *out, const struct footer *footer,
                      const struct row_group *group, const struct column *column,
                      const struct chunk *chunk)
{
    struct thrift_out s = {.out = out};
    uint64_t least = htole64(chunk->least), greatest = htole64(chunk->greatest);
    char id[TRACE_COLUMN_DIGITS + 1];

    thrift_put_i64(&s, 2, (int64_t)chunk->offset);
    struct thrift_out metadata = thrift_put_struct(&s, 3);

    thrift_put_i32(&metadata, 1, physical[column->kind].type);
    thrift_put_list(&metadata, 2, THRIFT_I32, chunk->dictionary_size ? 3 : 2);
    put_zigzag(out, ENCODING_RLE);
    put_zigzag(out, chunk->encoding);
    if (chunk->dictionary_size)
        put_zigzag(out, ENCODING_PLAIN);
    put_path(&metadata, column);
    thrift_put_i32(&metadata, 4, footer->compressed ? ZSTD : UNCOMPRESSED);
    thrift_put_i64(&metadata, 5, (int64_t)chunk->value_count);
    thrift_put_i64(&metadata, 6, (int64_t)chunk->plain_size);
    thrift_put_i64(&metadata, 7, (int64_t)chunk->size);
    thrift_put_i64(&metadata, 9, (int64_t)(chunk->offset + chunk->dictionary_size));
    if (chunk->dictionary_size)
        thrift_put_i64(&metadata, 11, (int64_t)chunk->offset);
    if (column == &trace_column) {
        snprintf(id, sizeof id, "%016" PRIx64, group->trace);
        put_statistics(&metadata, 0, span_of_string(id), span_of_string(id));
    } else if (chunk->has_range) {
        put_statistics(&metadata, chunk->null_count, span_of(&least, 8), span_of(&greatest, 8));
    }
    thrift_end(&metadata);
    thrift_end(&s);
}

static void put_row_group(struct buffer *out, const struct footer *footer,
                          const struct schema *schema, const struct row_group *group)
{
    struct thrift_out s = {.out = out};
    uint64_t plain_size = 0;

    thrift_put_list(&s, 1, THRIFT_STRUCT, file_column_count(schema));
    for (size_t i = 0; i < file_column_count(schema); i++) {
        put_chunk(out, footer, group, file_column(schema, i), &group->chunks[i]);
        plain_size += group->chunks[i].plain_size;
    }
    thrift_put_i64(&s, 2, (int64_t)plain_size);
    thrift_put_i64(&s, 3, (int64_t)group->rows);
    thrift_end(&s);
}

/* Readers trust the statistics only if each column says that it is ordered by its type. */
static void put_column_orders(struct thrift_out *file, size_t count)
{
    thrift_put_list(file, 7, THRIFT_STRUCT, count);
    while (count--) {
        struct thrift_out order = {.out = file->out}, by_type = thrift_put_struct(&order, 1);

        thrift_end(&by_type);
        thrift_end(&order);
    }
}

void footer_encode(const struct footer *footer, const struct schema *schema, struct buffer *out)
{
    struct thrift_out file = {.out = out};
    size_t start = out->size, rows = 0;

    array_each (group, &footer->groups)
        rows += group->rows;
    thrift_put_i32(&file, 1, 1);
    put_schema(&file, schema);
    thrift_put_i64(&file, 3, (int64_t)rows);
    thrift_put_list(&file, 4, THRIFT_STRUCT, footer->groups.count);
    array_each (group, &footer->groups)
        put_row_group(out, footer, schema, group);
    thrift_put_binary(&file, 6, span_of_string("tracewell version 1"));
    put_column_orders(&file, file_column_count(schema));
    thrift_end(&file);
    put_uint(out, out->size - start, 4, ORDER_LITTLE);
    put_string(out, PARQUET_MAGIC);
}

static void read_statistics(struct reader *r, struct chunk *chunk)
{
    for (struct thrift_in field = {.r = r}; thrift_next(&field);) {
        if (field.id != 5 && field.id != 6) {
            thrift_skip(&field);
            continue;
        }
        struct reader bound = reader_over(thrift_read_binary(r), ORDER_LITTLE);

        chunk->has_range = true;
        *(field.id == 5 ? &chunk->greatest : &chunk->least) =
            bound.left == TRACE_COLUMN_DIGITS ? read_digits(&bound, 16) : read_u64(&bound);
    }
}

static void read_chunk_metadata(struct reader *r, struct footer *footer, struct chunk *chunk)
{
    for (struct thrift_in field = {.r = r}; thrift_next(&field);) {
        if (field.id == 4)
            footer->compressed = read_zigzag(r) == ZSTD;
        else if (field.id == 7)
            chunk->size = read_zigzag(r);
        else if (field.id == 9 || field.id == 11) /* the dictionary page, if any, comes first */
            chunk->offset = read_zigzag(r);
        else if (field.id == 12)
            read_statistics(r, chunk);
        else
            thrift_skip(&field);
    }
}

static void read_chunks(struct reader *r, struct footer *footer, struct chunk *chunks, size_t count)
{
    if (thrift_read_list(r) != count)
        reader_fail(r);
    for (size_t i = 0; i < count; i++) {
        for (struct thrift_in field = {.r = r}; thrift_next(&field);) {
            if (field.id == 3)
                read_chunk_metadata(r, footer, &chunks[i]);
            else
                thrift_skip(&field);
        }
    }
}

static void read_row_group(struct reader *r, struct footer *footer, size_t column_count)
{
    struct row_group group = {.chunks = allocate(column_count, sizeof *group.chunks)};

    for (struct thrift_in field = {.r = r}; thrift_next(&field);) {
        if (field.id == 1)
            read_chunks(r, footer, group.chunks, column_count);
        else if (field.id == 3)
            group.rows = read_zigzag(r);
        else
            thrift_skip(&field);
    }
    if (group.rows == 0 || group.rows > ROW_GROUP_MAX_ROWS)
        reader_fail(r);
    group.trace = group.chunks[column_count - 1].least;
    *array_push(&footer->groups) = group;
}

static int compare_groups(const void *a, const void *b)
{
    const struct row_group *left = a, *right = b;

    return left->trace != right->trace ? COMPARE(left->trace, right->trace)
                                       : COMPARE(left->chunks->offset, right->chunks->offset);
}

int footer_decode(struct span bytes, const struct schema *schema, struct footer *footer,
                  struct error *err)
{
    struct reader r = reader_over(bytes, ORDER_LITTLE);

    for (struct thrift_in field = {.r = &r}; thrift_next(&field);) {
        if (field.id == 4)
            for (size_t count = thrift_read_list(&r); count && !r.overrun; count--)
                read_row_group(&r, footer, file_column_count(schema));
        else
            thrift_skip(&field);
    }
    array_each (group, &footer->groups) /* a bound is used as a cell, so it must not be a pointer */
        for (size_t i = 0; i < schema->columns.count; i++)
            r.overrun |=
                group->chunks[i].has_range && column_holds_pointers(&schema->columns.items[i]);
    array_sort(&footer->groups, compare_groups);
    return r.overrun ? fail(err, E_DAMAGED, "the footer is damaged") : 0;
}

struct row_groups footer_groups_of(const struct footer *footer, uint64_t trace)
{
    const struct row_group *groups = footer->groups.items;
    size_t first = 0, end = footer->groups.count;

    while (first < end) {
        size_t middle = (first + end) / 2;

        if (groups[middle].trace < trace)
            first = middle + 1;
        else
            end = middle;
    }
    while (end < footer->groups.count && groups[end].trace == trace)
        end++;
    return (struct row_groups){end > first ? groups + first : nullptr, end - first};
}

size_t footer_size_bytes(const struct footer *footer, const struct schema *schema)
{
    return footer->groups.capacity * sizeof(struct row_group) +
           footer->groups.count * file_column_count(schema) * sizeof(struct chunk);
}
