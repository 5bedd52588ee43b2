#include "index/table_reader.h"

#include <xxhash.h>

/* A read of this size costs little more than one of a few bytes. */
enum { WINDOW_BYTES = 32 << 10 };

static void free_schema(void *schema)
{
    schema_free(schema);
}

void table_reader_clear(struct table_reader *reader)
{
    array_each (source, &reader->sources) {
        free((*source)->file.name);
        buffer_free(&(*source)->bytes);
        footer_clear(&(*source)->footer);
        free(*source);
    }
    free(reader->sources.items);
    map_clear(&reader->stored_sources, nullptr);
    map_clear(&reader->schemas, free_schema);
    ZSTD_freeDCtx(reader->decompressor);
    buffer_free(&reader->window.bytes);
}

const struct schema *table_reader_keep_schema(struct table_reader *reader, struct schema *schema)
{
    uint64_t id = schema_id(schema);

    if (map_get(&reader->schemas, id))
        schema_free(schema);
    else
        map_put(&reader->schemas, id, schema);
    return map_get(&reader->schemas, id);
}

static const struct schema *load_schema(struct table_reader *reader, uint64_t id)
{
    json_t *description = catalog_get_schema(reader->store->catalog, id);
    struct schema *schema = schema_from_json(description);

    json_decref(description);
    return schema ? table_reader_keep_schema(reader, schema) : nullptr;
}

static struct table_source *add_source(struct table_reader *reader, struct table_source content)
{
    struct table_source *source = *array_push(&reader->sources) = allocate(1, sizeof *source);

    *source = content;
    return source;
}

struct table_source *table_reader_stored(struct table_reader *reader,
                                         const struct stored_file *file)
{
    struct table_source *source = map_get(&reader->stored_sources, file->id);
    const struct schema *schema = map_get(&reader->schemas, file->schema);

    if (source)
        return source;
    if (!schema && !(schema = load_schema(reader, file->schema)))
        return nullptr;
    source = add_source(reader, (struct table_source){*file, .schema = schema});
    source->file.name = string_copy(file->name);
    map_put(&reader->stored_sources, file->id, source);
    return source;
}

struct table_source *table_reader_in_memory(struct table_reader *reader,
                                            const struct schema *schema, struct buffer *bytes,
                                            size_t footer_offset)
{
    struct table_source source = {
        .file = {.name = string_copy("a live tail"),
                 .footer_offset = footer_offset,
                 .size = bytes->size},
        .bytes = *bytes,
        .schema = table_reader_keep_schema(reader, schema_copy(schema)),
    };

    *bytes = (struct buffer){};
    return add_source(reader, source);
}

static bool window_holds(const struct table_reader *reader, const struct table_source *source,
                         uint64_t offset, uint64_t size)
{
    return reader->window.file == source->file.id && offset >= reader->window.offset &&
           offset + size <= reader->window.offset + reader->window.bytes.size;
}

/*
 * The bytes last until the next call. A small range is read with its neighbours, from `earliest` if
 * that is near: a small row group's other columns, and the next traces' groups, are wanted next.
 */
static int read_range(struct table_reader *reader, const struct table_source *source,
                      uint64_t earliest, uint64_t offset, uint64_t size, struct span *bytes,
                      struct error *err)
{
    const struct stored_file *file = &source->file;

    if (offset > file->size || size > file->size - offset || earliest > offset)
        return fail(err, E_DAMAGED, "a chunk lies outside the file");
    if (file->id && !window_holds(reader, source, offset, size)) {
        uint64_t start = offset + size - earliest <= WINDOW_BYTES ? earliest : offset;
        uint64_t end = MAX(offset + size, MIN(start + WINDOW_BYTES, file->footer_offset));

        reader->window.file = file->id;
        reader->window.offset = start;
        reader->window.bytes.size = 0;
        if (storage_get(&reader->store->storage, file->name, start, end - start,
                        &reader->window.bytes, err))
            return -1;
    }
    *bytes = span_of(file->id ? reader->window.bytes.bytes + (offset - reader->window.offset)
                              : source->bytes.bytes + offset,
                     size);
    return 0;
}

static int blame(struct table_reader *reader, const struct table_source *source, struct error *err)
{
    if (err->code != E_DAMAGED)
        return -1;
    reader->damaged_file = source->file.id;
    return fail_within(err, "a table of %s is damaged", source->schema->type);
}

int table_read_footer(struct table_reader *reader, struct table_source *source, struct error *err)
{
    const struct stored_file *file = &source->file;
    struct span bytes;

    if (source->has_footer)
        return 0;
    if (read_range(reader, source, file->footer_offset, file->footer_offset,
                   file->size - file->footer_offset, &bytes, err))
        return blame(reader, source, err);
    if (file->id && XXH3_64bits(bytes.bytes, bytes.size) != file->footer_checksum) {
        error_set(err, E_DAMAGED, "its footer's checksum is wrong");
        return blame(reader, source, err);
    }
    if (footer_decode(bytes, source->schema, &source->footer, err))
        return blame(reader, source, err);
    source->has_footer = true;
    return 0;
}

int table_read_column(struct table_reader *reader, const struct table_source *source,
                      const struct row_group *group, size_t column, struct vector_memory *memory,
                      struct vector *vector, struct error *err)
{
    const struct chunk *chunk = &group->chunks[column];
    const struct column *description = &source->schema->columns.items[column];
    struct span pages;

    if (chunk->has_range && chunk->least == chunk->greatest && !description->optional) {
        *vector = (struct vector){codes_all_zero(), &chunk->least, 1};
        return 0;
    }
    if (!reader->decompressor)
        reader->decompressor = allocated(ZSTD_createDCtx());
    if (read_range(reader, source, group->chunks->offset, chunk->offset, chunk->size, &pages,
                   err) ||
        chunk_decode(pages, description, group->rows,
                     source->footer.compressed ? reader->decompressor : nullptr, memory, vector,
                     err))
        return blame(reader, source, err);
    return 0;
}
