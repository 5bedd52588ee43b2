/* The report on how many events there are, and of what. */
#include "base/clock.h"
#include "query/feed.h"
#include "query/grouping.h"
#include "reports/answers/sheet.h"
#include "reports/merge.h"

static const struct facet {
    const char *table, *title, *column;
    struct reference reference;
} facets[] = {
    {"types", "By type", "*type:text", {REFERENCE_TYPE}},
    {"tasks", "By task", "*comm:text", {.path = "task.comm"}},
    {"cpus", "By CPU", "*cpu:id", {.path = "cpu"}},
};

struct share {
    uint32_t group;
    uint64_t count;
};

struct census {
    struct grouping grouping;
    ARRAY(struct share) shares; /* by group */
};

struct summary {
    struct census censuses[COUNT_OF(facets)];
    uint64_t events, elapsed_ns;
};

struct digest {
    struct slice slice; /* first, as a feed has it */
    struct series keys[COUNT_OF(facets)];
    struct assignment assignments[COUNT_OF(facets)];
};

static void make_digest(struct slice *slice, const void *context)
{
    struct digest *digest = (struct digest *)slice;

    for (size_t i = 0; i < COUNT_OF(facets); i++) {
        digest->keys[i] = slice_series(slice, &facets[i].reference);
        digest->assignments[i] = assignment_of(slice, &digest->keys[i], 1);
    }
}

static void add_to_census(struct census *census, struct assignment *assignment,
                          const struct series *key)
{
    grouping_assign(&census->grouping, assignment, key);
    for (uint32_t group = census->shares.count; group < census->grouping.group_count; group++)
        array_push(&census->shares)->group = group;
    for (size_t local = 0; local < assignment->local_count; local++)
        if (assignment->sizes[local])
            census->shares.items[assignment->groups[local]].count += assignment->sizes[local];
}

static int count_events(struct summary *summary, struct scan *scan, struct error *err)
{
    struct feed *feed =
        feed_new_unordered(scan, &scan->candidates, sizeof(struct digest), make_digest, nullptr);
    struct slice *slice;
    int found;

    while ((found = feed_next(feed, &slice, err)) > 0) {
        struct digest *digest = (struct digest *)slice;

        for (size_t i = 0; i < COUNT_OF(facets) && slice->row_count; i++)
            add_to_census(&summary->censuses[i], &digest->assignments[i], &digest->keys[i]);
        summary->events += slice->row_count;
        feed_release(slice);
    }
    feed_free(feed);
    array_each (view, &scan->snapshot.views) {
        struct time_range range = scan_time_range(scan, view);

        summary->elapsed_ns += (uint64_t)range.to - range.from;
    }
    return found;
}

static int commonest_first(const void *a, const void *b)
{
    return COMPARE(((const struct share *)b)->count, ((const struct share *)a)->count);
}

static void write_facet(struct report_run *run, struct summary *summary, size_t index)
{
    struct census *census = &summary->censuses[index];
    struct sheet *sheet = sheet_begin(run, facets[index].table, facets[index].title);

    sheet_add_columns(sheet, facets[index].column);
    sheet_add_columns(sheet, "count:count percent:percent rate:rate");
    array_sort(&census->shares, commonest_first);
    for (size_t i = 0, shown = sheet_limit(sheet, run, census->shares.count); i < shown; i++) {
        const struct share *share = &census->shares.items[i];
        struct value key = census->grouping.keys.items[share->group];

        if (key.kind == VALUE_TEXT)
            sheet_put_text(sheet, cell_text(key.bits));
        else
            sheet_put_id(sheet, key.kind ? (int64_t)key.bits : NOT_RECORDED);
        sheet_put_count(sheet, share->count);
        sheet_put_ratio(sheet, share->count, summary->events, 100);
        sheet_put_ratio(sheet, share->count, summary->elapsed_ns, NS_PER_S);
    }
}

static void write_summary(struct report_run *run, struct summary *summary)
{
    struct sheet *sheet = sheet_begin(run, "total", "In all");

    sheet_add_columns(sheet, "traces:count events:count duration:duration rate:rate");
    sheet_put_count(sheet, run->scan->used_traces);
    sheet_put_count(sheet, summary->events);
    sheet_put_count(sheet, summary->elapsed_ns);
    sheet_put_ratio(sheet, summary->events, summary->elapsed_ns, NS_PER_S);
    for (size_t i = 0; i < COUNT_OF(facets); i++)
        write_facet(run, summary, i);
}

int report_summary(struct report_run *run, struct error *err)
{
    struct summary summary = {};

    for (size_t i = 0; i < COUNT_OF(facets); i++)
        summary.censuses[i].grouping.key_count = 1;
    bool failed = check_some_are_usable(run->scan, err) || count_events(&summary, run->scan, err);

    if (!failed)
        write_summary(run, &summary);
    for (size_t i = 0; i < COUNT_OF(facets); i++) {
        grouping_clear(&summary.censuses[i].grouping);
        free(summary.censuses[i].shares.items);
    }
    return failed ? -1 : 0;
}
