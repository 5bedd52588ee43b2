/* Running a query and writing its answer. */
#include "query/query.h"

#include "query/feed.h"
#include "query/request.h"

struct answer {
    struct query *query;
    struct scan *scan;
    bool quote_integers;
    struct grouping grouping;
    uint64_t scanned, matched;
    struct value *cells; /* row by row */
};

static bool suits_bucket(const void *purpose, enum value_kind kind, bool is_list)
{
    return kind_is_integer(kind) && !is_list;
}

static bool suits_measure(const void *measure, enum value_kind kind, bool is_list)
{
    return function_accepts(((const struct measure *)measure)->function, kind, is_list);
}

static int check_columns(struct query *query, struct scan *scan, struct error *err)
{
    const char **name = query->names.items;
    int suits = 1;

    for (size_t i = 0; i < query->keys.count && suits > 0; i++, name++) {
        const struct key *key = &query->keys.items[i];

        suits = scan_use_column(scan, &key->column, key->bucket_width ? suits_bucket : nullptr,
                                nullptr, err);
        scan->needs_one_clock |= key->bucket_width && reference_is_ts(&key->column);
    }
    for (size_t i = 0; i < query->measures.count && suits > 0; i++, name++) {
        const struct measure *measure = &query->measures.items[i];

        if (measure->has_column)
            suits = scan_use_column(scan, &measure->column, suits_measure, measure, err);
    }
    if (suits == 0)
        return fail(err, E_INVALID, "\"%s\" needs a column of numbers", name[-1]);
    return suits < 0 ? -1 : 0;
}

/* A row group, with all the work done that does not depend on the others. */
struct digest {
    struct slice slice; /* first, so that one converts to the other */
    struct series keys[MAX_GROUP_KEYS];
    struct assignment assignment;
    struct occurrences *occurrences; /* for each measure */
};

static void make_digest(struct slice *slice, const void *context)
{
    const struct query *query = context;
    struct digest *digest = (struct digest *)slice;

    for (size_t i = 0; i < query->keys.count; i++) {
        const struct key *key = &query->keys.items[i];

        digest->keys[i] = key->bucket_width ? slice_bucket(slice, &key->column, key->bucket_width)
                                            : slice_series(slice, &key->column);
    }
    digest->assignment = assignment_of(slice, digest->keys, query->keys.count);
    digest->occurrences = slice_allocate(slice, query->measures.count, sizeof *digest->occurrences);
    for (size_t i = 0; i < query->measures.count; i++)
        digest->occurrences[i] =
            measure_read(&query->measures.items[i], slice, &digest->assignment);
}

static void add_digest(struct answer *answer, struct digest *digest)
{
    struct query *query = answer->query;

    grouping_assign(&answer->grouping, &digest->assignment, digest->keys);
    for (size_t i = 0; i < query->measures.count; i++)
        measure_add(&query->measures.items[i], &digest->occurrences[i], &digest->assignment,
                    answer->grouping.group_count);
}

/* Whether the catalog's counts of rows can stand for the rows. */
static bool only_counts_parts(const struct query *query, const struct scan *scan)
{
    array_each (key, &query->keys)
        if (!reference_is_constant(&key->column))
            return false;
    array_each (measure, &query->measures)
        if (measure->has_column)
            return false;
    return !scan->filter;
}

static void count_part(void *context, const struct trace_view *view, const struct part *part)
{
    struct answer *answer = context;
    struct value keys[MAX_GROUP_KEYS], *value = keys;
    char room[TRACE_ID_DIGITS + 1];

    array_each (key, &answer->query->keys) {
        const char *text = constant_text_of(&key->column, view, part->source->schema, room);

        *value++ = text ? value_of_text(text_intern(&answer->grouping.texts, span_of_string(text)))
                        : (struct value){VALUE_NULL};
    }
    uint32_t group = grouping_find(&answer->grouping, keys);

    array_each (measure, &answer->query->measures)
        measure_count(measure, group, part->rows);
    answer->scanned += part->rows;
    answer->matched += part->rows;
}

static int plan(struct answer *answer, struct error *err)
{
    struct scan *scan = answer->scan;

    if (check_columns(answer->query, scan, err) || scan_choose_traces(scan, err))
        return -1;
    if (only_counts_parts(answer->query, scan))
        scan_take_whole_parts(scan, count_part, answer);
    return scan_find_groups(scan, scan->type, &scan->candidates, err);
}

static int aggregate(struct answer *answer, struct error *err)
{
    struct feed *feed = feed_new_unordered(answer->scan, &answer->scan->candidates,
                                           sizeof(struct digest), make_digest, answer->query);
    struct slice *slice;
    int found;

    if (!answer->query->keys.count) /* there is one row even if nothing matches */
        grouping_find(&answer->grouping, nullptr);
    while ((found = feed_next(feed, &slice, err)) > 0) {
        if (slice->row_count)
            add_digest(answer, (struct digest *)slice);
        answer->scanned += slice->group->rows;
        answer->matched += slice->row_count;
        feed_release(slice);
    }
    feed_free(feed);
    return found;
}

/* By order_by, with nulls last either way, and then by the keys. */
static int compare_rows(const void *a, const void *b, void *context)
{
    const struct query *query = context;
    const struct value *left = a, *right = b;
    int order = 0;

    array_each (by, &query->orderings)
        if ((order = value_compare(left[by->column], right[by->column])))
            return by->is_descending && left[by->column].kind && right[by->column].kind ? -order
                                                                                        : order;
    for (size_t i = 0; i < query->keys.count && !order; i++)
        order = value_compare(left[i], right[i]);
    return order;
}

static void make_rows(struct answer *answer)
{
    struct query *query = answer->query;
    size_t groups = answer->grouping.group_count, width = query->names.count;
    const struct value *key = answer->grouping.keys.items;
    struct value *cell = answer->cells = allocate(groups, width * sizeof *cell);

    for (size_t group = 0; group < groups; group++) {
        for (size_t i = 0; i < query->keys.count; i++)
            *cell++ = *key++;
        array_each (measure, &query->measures)
            *cell++ = measure_result(measure, group);
    }
    qsort_r(answer->cells, groups, width * sizeof *cell, compare_rows, query);
}

static int put_rows(const struct answer *answer, size_t rows, struct output *output,
                    struct error *err)
{
    struct buffer *out = &output->buffer;
    size_t width = answer->query->names.count;

    for (size_t row = 0; row < rows; row++) {
        put_string(out, row ? ",[" : "[");
        for (size_t i = 0; i < width; i++) {
            put_string(out, i ? "," : "");
            put_value_json(out, answer->cells[row * width + i], answer->quote_integers);
        }
        put_byte(out, ']');
        if (output_flush_if_full(output, err))
            return -1;
    }
    return 0;
}

static int put_answer(const struct answer *answer, struct output *output, struct error *err)
{
    const struct scan *scan = answer->scan;
    struct buffer *out = &output->buffer;
    size_t groups = answer->grouping.group_count,
           rows = MIN(groups, (uint64_t)answer->query->limit);

    put_answer_start(out, answer->query->names.items, answer->query->names.count);
    if (put_rows(answer, rows, output, err))
        return -1;
    json_t *stats =
        json_pack("{sI sI sI sI sb}", "traces", (json_int_t)scan->used_traces, "events_scanned",
                  (json_int_t)answer->scanned, "events_matched", (json_int_t)answer->matched,
                  "groups", (json_int_t)groups, "limited", rows < groups);

    put_answer_end(out, scan, stats, answer->quote_integers);
    return 0;
}

int query_answer(struct query *query, struct scan *scan, bool quote_integers, struct output *output,
                 struct error *err)
{
    struct answer answer = {query, scan, quote_integers, {query->keys.count}};
    int status = plan(&answer, err) || aggregate(&answer, err) ? -1 : 0;

    if (!status) {
        make_rows(&answer);
        status = put_answer(&answer, output, err);
    }
    free(answer.cells);
    grouping_clear(&answer.grouping);
    return status;
}
