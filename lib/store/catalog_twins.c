/* Uploads that repeat an earlier one, their twin. */
#include "store/catalog_parts.h"

#include <xxhash.h>

/* No labels are the same as none given. */
int64_t likeness_of(const json_t *description)
{
    json_t *labels = json_object_get(description, "labels");
    json_t *traits = json_pack("[s?O?]", json_string_at(description, "host"),
                               json_object_size(labels) ? labels : nullptr);
    char *text = allocated(json_dumps(traits, JSON_SORT_KEYS));
    uint64_t hash = XXH3_64bits(text, strlen(text));

    free(text);
    json_decref(traits);
    return (int64_t)hash;
}

/* Names count only where the sender insists on one. */
uint64_t catalog_choose_twin(struct catalog *catalog, uint64_t id, const json_t *closing)
{
    const json_t *name = json_object_get(closing, "name");
    struct statement *row =
        database_query(catalog->database,
                       "SELECT old.id, old.description FROM traces AS new JOIN traces AS old"
                       " USING (project, owner, likeness) WHERE new.id = ? AND new.closed = 0"
                       " AND old.digest = ? AND old.state IN ('indexing', 'ready')",
                       "is", id, json_string_at(closing, "digest"));
    uint64_t twin = 0;

    while (database_step(catalog->database, row)) {
        json_t *old = column_json(row, 1);

        if (!name || json_equal(name, json_object_get(old, "name")))
            twin = column_integer(row, 0);
        json_decref(old);
    }
    return twin;
}

uint64_t catalog_find_twin(struct catalog *catalog, uint64_t id)
{
    return database_run(catalog->database, "SELECT twin FROM traces WHERE" IN_PROJECT "AND id = ?2",
                        "si", catalog->project, id);
}

static bool is_of_links(const void *unused, const struct stream_label *stream,
                        const struct frame_place *frame)
{
    return stream->content == CONTENT_SYMBOL_LINKS;
}

static struct stream_index links_of(const struct trace_index *trace)
{
    array_each (stream, &trace->streams)
        if (stream->label.content == CONTENT_SYMBOL_LINKS)
            return *stream;
    return (struct stream_index){};
}

static void add_frame(struct catalog *catalog, uint64_t id, const struct stream_label *label,
                      const struct frame_place *frame)
{
    struct trace_index one = {.watermark = INT64_MIN, .stored_bytes = frame_place_room(frame)};

    *array_push(&trace_index_stream(&one, label)->frames) = *frame;
    catalog_add_extent(catalog, id, frame->segment, &one);
    trace_index_clear(&one);
}

/* The repeat may come from the machine that has the symbols, where the first did not. */
static void pass_on_links(struct catalog *catalog, uint64_t repeat, uint64_t twin)
{
    struct trace_index of_repeat = catalog_index_trace(catalog, repeat, &(struct segment_index){}),
                       of_twin = catalog_index_trace(catalog, twin, &(struct segment_index){});
    struct stream_index new = links_of(&of_repeat), old = links_of(&of_twin);

    if (stream_index_size(&new) > stream_index_size(&old) &&
        *catalog_project_of_trace(catalog, twin).name) {
        catalog_drop_frames(catalog, twin, is_of_links, nullptr);
        array_each (frame, &new.frames)
            add_frame(catalog, twin, &new.label, frame);
        catalog_drop_parts(catalog, twin);
    }
    trace_index_clear(&of_repeat);
    trace_index_clear(&of_twin);
}

void catalog_delete_repeats(struct catalog *catalog)
{
    json_t *ids =
        database_list(catalog->database,
                      "SELECT id FROM traces WHERE state = 'unlisted' AND twin IS NOT NULL", "");

    for (size_t i = 0; i < json_array_size(ids); i++) {
        uint64_t id = json_integer_value(json_array_get(ids, i));

        pass_on_links(catalog, id, catalog_find_twin(catalog, id));
        catalog_delete_trace(catalog, id);
    }
    json_decref(ids);
}
