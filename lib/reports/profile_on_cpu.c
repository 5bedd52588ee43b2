/* Profiles of samples. Their order does not matter, so each row group is summed by its codes. */
#include <fnmatch.h>

#include "query/feed.h"
#include "query/selector.h"
#include "reports/profile_parts.h"

/* Events that measure time on the CPU. The spellings of one can be summed. */
static const struct meter {
    const char *types, *unit;
} meters[] = {
    {"?(cpu*/)?(cpu-)cycles?([:/]*)", "cycles"},
    {"@(cpu|task)-clock?([:/]*)", "nanoseconds"},
};

enum { STACK, FUNCTION, MODULE, COMM, TID, PERIOD, SAMPLE_COLUMN_COUNT };

static const struct sample_column {
    const char *path;
    enum value_kind kind;
} sample_columns[SAMPLE_COLUMN_COUNT] = {
    [STACK] = {"stack", VALUE_JSON},
    [FUNCTION] = {"symbolic.ip", VALUE_TEXT},
    [MODULE] = {"symbolic.module", VALUE_TEXT},
    [COMM] = {"task.comm", VALUE_TEXT},
    [TID] = {"task.tid", VALUE_INT},
    [PERIOD] = {"context.period", VALUE_UINT},
};

/* The samples that are summed: those of a meter, or else of one type. */
struct choice {
    const struct meter *meter;
    const char *type;
    const char *pattern; /* the scan's */
};

/* Rows of one group that have the same stack and name. */
struct tally {
    size_t row;
    uint64_t count, weight;
};

static bool has_column(const struct schema *schema, size_t column)
{
    int index = schema_find(schema, sample_columns[column].path);

    return index >= 0 &&
           value_kind_of(&schema->columns.items[index]) == sample_columns[column].kind;
}

static bool is_sample(const struct schema *schema, const char *pattern)
{
    return type_matches(pattern, schema) &&
           (has_column(schema, STACK) ||
            (has_column(schema, FUNCTION) && has_column(schema, PERIOD)));
}

static const struct meter *meter_of(const struct schema *schema)
{
    for (size_t i = 0; i < COUNT_OF(meters); i++)
        if (fnmatch(meters[i].types, schema->type, FNM_EXTMATCH) == 0)
            return &meters[i];
    return nullptr;
}

static bool is_chosen(const struct choice *choice, const struct schema *schema)
{
    return choice->type && is_sample(schema, choice->pattern) &&
           (choice->meter ? meter_of(schema) == choice->meter
                          : strcmp(schema->type, choice->type) == 0);
}

static bool has_samples(const void *choice, const struct trace_view *view)
{
    array_each (part, &view->parts)
        if (is_chosen(choice, part->source->schema))
            return true;
    return false;
}

static uint64_t count_rows(const struct scan *scan, const struct schema *schema)
{
    uint64_t rows = 0;

    array_each (view, &scan->snapshot.views)
        array_each (part, &view->parts)
            rows += view->is_usable && part->source->schema == schema ? part->rows : 0;
    return rows;
}

/* Tracepoints without stacks all have one address, so they are taken only if they are asked for. */
static struct choice choose_samples(const struct scan *scan)
{
    struct choice best = {.pattern = scan->type};
    uint64_t most = 0;

    array_each (each, &scan->schemas) {
        const struct schema *schema = *each;

        if (!is_sample(schema, scan->type) ||
            (!scan->type && *schema->definition && !has_column(schema, STACK)))
            continue;
        const struct meter *meter = meter_of(schema);
        uint64_t rows = count_rows(scan, schema);

        if (rows && (!meter == !best.meter ? rows > most : meter != nullptr)) {
            best = (struct choice){meter, schema->type, scan->type};
            most = rows;
        }
    }
    return best;
}

static const struct text *text_at(const struct series *series, size_t row)
{
    struct value value = series_at(series, row);

    return value.kind ? cell_text(value.bits) : nullptr;
}

static void read_columns(struct slice *slice, bool needs_tids, struct series *columns)
{
    const struct schema *schema = slice->source->schema;

    for (size_t i = 0; i < SAMPLE_COLUMN_COUNT; i++) {
        bool is_read = has_column(schema, i) && (i != TID || needs_tids);

        columns[i] =
            slice_series(slice, &(struct reference){.path = is_read ? sample_columns[i].path : ""});
    }
}

static void add_tally(struct stack_table *table, struct task_choice *tasks,
                      const struct series *columns, const struct tally *tally)
{
    const struct text *comm = text_at(&columns[COMM], tally->row),
                      *function = text_at(&columns[FUNCTION], tally->row);
    struct task task = {(int32_t)series_at(&columns[TID], tally->row).bits,
                        comm ? text_intern(&table->profile->texts, text_span(comm)) : nullptr};

    if (!task_is_chosen(tasks, task))
        return;
    stack_table_push_json(table, text_at(&columns[STACK], tally->row));
    if (!table->path.count && function)
        stack_table_push(table, function, text_at(&columns[MODULE], tally->row));
    stack_table_add(table, comm, tally->count, tally->weight);
}

/* A row group's samples, summed by their codes. */
struct digest {
    struct slice slice; /* first, as a feed has it */
    struct series columns[SAMPLE_COLUMN_COUNT];
    struct tally *tallies;
    size_t tally_count;
};

static void make_digest(struct slice *slice, const void *context)
{
    struct digest *digest = (struct digest *)slice;
    const struct series *columns = digest->columns;
    int64_t tid = *(const int64_t *)context;
    struct map by_codes = {};

    read_columns(slice, tid != NOT_RECORDED, digest->columns);
    digest->tallies = slice_allocate(slice, slice->row_count, sizeof *digest->tallies);
    for (size_t i = 0; i < slice->row_count; i++) {
        size_t row = slice->rows[i];
        struct value period = series_at(&columns[PERIOD], row);
        uint64_t key = 0;

        if (tid != NOT_RECORDED && series_at(&columns[TID], row).bits != (uint64_t)tid)
            continue;
        for (size_t column = STACK; column <= COMM; column++)
            key = key << 16 | columns[column].vector.codes[row];
        struct tally *tally = map_get(&by_codes, key);

        if (!tally) {
            *(tally = &digest->tallies[digest->tally_count++]) = (struct tally){row};
            map_put(&by_codes, key, tally);
        }
        tally->count++;
        tally->weight += period.kind ? period.bits : 1;
    }
    map_clear(&by_codes, nullptr);
}

static int add_samples(struct stack_table *table, struct scan *scan, const struct choice *choice,
                       struct task_choice *tasks, struct error *err)
{
    struct candidates chosen = {};
    struct slice *slice;
    int found;

    array_each (candidate, &scan->candidates)
        if (is_chosen(choice, candidate->source->schema))
            *array_push(&chosen) = *candidate;
    struct feed *feed = feed_new(scan, &chosen, sizeof(struct digest), make_digest, &tasks->tid);

    while ((found = feed_next(feed, &slice, err)) > 0) {
        const struct digest *digest = (const struct digest *)slice;

        for (size_t i = 0; i < digest->tally_count; i++)
            add_tally(table, tasks, digest->columns, &digest->tallies[i]);
        feed_release(slice);
    }
    feed_free(feed);
    free(chosen.items);
    return found;
}

int collect_on_cpu(struct stack_table *table, struct scan *scan, struct task_choice *tasks,
                   struct error *err)
{
    struct choice choice = choose_samples(scan);
    char *lack = choice.type ? string_format("no samples of %s were recorded", choice.type)
                             : string_copy("no samples were recorded: use perf record -g");
    int status = select_recorded(scan, has_samples, &choice, lack, err);

    free(lack);
    table->profile->event =
        choice.type ? arena_copy(&table->profile->memory, choice.type, strlen(choice.type)) : "";
    table->profile->unit = choice.meter ? choice.meter->unit : "events";
    return status ? status : add_samples(table, scan, &choice, tasks, err);
}
