#include "query/footers.h"

#include "base/pipeline.h"

enum { FEWEST_WORTH_A_THREAD = 16 };

static void read_footer(void *item, unsigned thread, void *readers)
{
    struct table_source *source = item;
    struct error ignored;

    if (table_read_footer((struct table_reader *)readers + thread, source, &ignored)) {
        footer_clear(&source->footer);
        source->footer = (struct footer){0};
    }
}

void footers_read_ahead(struct store *store, const struct map *sources)
{
    struct table_reader readers[PIPELINE_MAX_THREADS];
    size_t position = 0;

    if (sources->count < FEWEST_WORTH_A_THREAD)
        return;
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        readers[i] = (struct table_reader){store};
    struct pipeline *pipeline = pipeline_new(read_footer, readers);

    for (struct map_entry *entry; (entry = map_next(sources, &position));) {
        pipeline_take(pipeline, pipeline_is_full(pipeline));
        pipeline_submit(pipeline, entry->value);
    }
    while (pipeline_take(pipeline, true))
        continue;
    pipeline_free(pipeline);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        table_reader_clear(&readers[i]);
}
