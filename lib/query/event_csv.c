#include "query/event_csv.h"

#include "base/clock.h"

static int compare_schemas(const void *a, const void *b)
{
    return strcmp((*(const struct schema *const *)a)->type,
                  (*(const struct schema *const *)b)->type);
}

static void add_path(struct event_csv *csv, const char *path)
{
    array_each (known, &csv->paths)
        if (strcmp(*known, path) == 0)
            return;
    *array_push(&csv->paths) = path;
}

void event_csv_open(struct event_csv *csv, const struct scan *scan, int64_t wall_offset,
                    struct buffer *out)
{
    *csv = (struct event_csv){wall_offset};
    array_sort(&scan->schemas, compare_schemas);
    array_each (schema, &scan->schemas)
        for (size_t i = ORDER_COLUMN_COUNT; i < (*schema)->columns.count; i++)
            add_path(csv, (*schema)->columns.items[i].path);
    put_string(out, wall_offset == TIME_UNKNOWN ? "ts,type" : "ts,time,type");
    array_each (path, &csv->paths) {
        put_byte(out, ',');
        put_csv_text(out, span_of_string(reference_name_of(*path)));
    }
    put_byte(out, '\n');
}

void event_csv_clear(struct event_csv *csv)
{
    free(csv->paths.items);
    map_clear(&csv->layouts, free);
}

/* For each column of the CSV, the schema's column or -1. */
static int *find_layout(struct event_csv *csv, const struct schema *schema)
{
    int *columns = map_get(&csv->layouts, (uintptr_t)schema);

    if (columns)
        return columns;
    columns = allocate(csv->paths.count, sizeof *columns);
    for (size_t i = 0; i < csv->paths.count; i++)
        columns[i] = schema_find(schema, csv->paths.items[i]);
    map_put(&csv->layouts, (uintptr_t)schema, columns);
    return columns;
}

void put_event_csv(struct event_csv *csv, struct run *run, struct buffer *out)
{
    const struct schema *schema = run->slice.source->schema;
    const int *columns = run->layout ? run->layout : (run->layout = find_layout(csv, schema));
    int64_t ts = run->position.key[COLUMN_TS];

    if (!schema->is_untimed)
        put_signed_decimal(out, ts);
    put_byte(out, ',');
    if (csv->wall_offset != TIME_UNKNOWN) {
        if (!schema->is_untimed)
            put_rfc3339(out, time_add(ts, csv->wall_offset));
        put_byte(out, ',');
    }
    put_csv_text(out, span_of_string(schema->type));
    for (size_t i = 0; i < csv->paths.count; i++) {
        put_byte(out, ',');
        if (columns[i] >= 0)
            put_value_csv(out, series_at(&run->columns[columns[i]], run->row));
    }
    put_byte(out, '\n');
}
