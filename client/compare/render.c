#include "client/compare/render.h"

#include <math.h>

#include "client/output/display.h"
#include "client/output/grid.h"
#include "client/reports/tables.h"

enum { CELL_NAME, CELL_BASE, CELL_NEW, CELL_CHANGE, CELL_BOUNDS, CELL_VERDICT, CELL_COUNT };

static const char *const headings[CELL_COUNT] = {"measure", "base",         "new",
                                                 "change",  "90% interval", "verdict"};

static void put_amount(struct buffer *out, const struct finding *finding, double amount)
{
    if (isinf(amount)) {
        put_string(out, amount > 0 ? "+inf" : "-inf");
    } else if (finding->is_relative) {
        put_format(out, "%+.1f%%", 100 * amount);
    } else {
        put_string(out, amount < 0 ? "" : "+");
        put_quantity(out, amount, finding->type);
    }
}

/* Printable text. */
static void put_cell(struct buffer *out, const struct finding *finding, size_t cell)
{
    const struct change *change = &finding->change;

    if (cell == CELL_NAME) {
        put_printable(out, span_of_string(finding->name));
    } else if (cell == CELL_VERDICT) {
        put_format(out, "%s%s", verdict_name(finding->verdict), finding->reason ? ": " : "");
        put_printable(out, span_of_string(finding->reason ? finding->reason : ""));
    } else if (!finding->has_change ||
               (cell == CELL_BOUNDS && change->low == -INFINITY && change->high == INFINITY)) {
        put_byte(out, '-');
    } else if (cell == CELL_BOUNDS) {
        put_amount(out, finding, change->low);
        put_string(out, " to ");
        put_amount(out, finding, change->high);
    } else if (cell == CELL_CHANGE) {
        put_amount(out, finding, change->amount);
    } else {
        put_quantity(out, cell == CELL_BASE ? change->base : change->newer, finding->type);
    }
}

static size_t cell_count(const struct findings *findings)
{
    return findings->items[0].verdict ? CELL_COUNT : CELL_VERDICT;
}

static json_t *used_traces(const struct comparison *comparison, enum side side)
{
    json_t *ids = json_array();

    array_each (run, &comparison->runs.list)
        if (run->side == side && !run->flaw)
            json_array_append(ids, json_object_get(run->trace, "id"));
    return ids;
}

/* Printable text. */
static void put_sides(struct buffer *out, const struct comparison *comparison)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        json_t *ids = used_traces(comparison, side);

        put_format(out, "%s: %zu run%s of ", side == SIDE_BASE ? "Base" : ". New",
                   json_array_size(ids), json_array_size(ids) == 1 ? "" : "s");
        put_printable(out, span_of_string(comparison->operands[side]));
        json_decref(ids);
    }
}

static void print_findings(const struct findings *findings)
{
    if (!findings->count)
        return;
    struct grid grid = {cell_count(findings)};

    for (size_t cell = 0; cell < grid.column_count; cell++)
        put_string(grid_cell(&grid), headings[cell]);
    array_each (finding, findings)
        for (size_t cell = 0; cell < grid.column_count; cell++)
            put_cell(grid_cell(&grid), finding, cell);
    putchar('\n');
    grid_print(&grid);
}

void print_comparison(const struct comparison *comparison)
{
    struct buffer sides = {};

    put_sides(&sides, comparison);
    puts(buffer_string(&sides));
    print_findings(&comparison->differences);
    print_findings(&comparison->checks);
    if (comparison->verdict)
        printf("\nVerdict: %s\n", verdict_name(comparison->verdict));
    buffer_free(&sides);
}

static json_t *findings_to_json(const struct findings *findings)
{
    static const char *const keys[] = {"base", "new", "change", "low", "high"};
    json_t *list = json_array();

    array_each (finding, findings) {
        const struct change *change = &finding->change;
        const double numbers[] = {change->base, change->newer, change->amount, change->low,
                                  change->high};
        json_t *object = json_pack(
            "{so ss? sb sI sI ss* so*}", "measure", json_text(span_of_string(finding->name)),
            "type", finding->type, "relative", finding->is_relative, "base_runs",
            (json_int_t)finding->run_counts[SIDE_BASE], "new_runs",
            (json_int_t)finding->run_counts[SIDE_NEW], "verdict", verdict_name(finding->verdict),
            "reason", finding->reason ? json_text(span_of_string(finding->reason)) : nullptr);

        for (size_t i = 0; i < COUNT_OF(keys); i++)
            json_object_set_new(object, keys[i],
                                finding->has_change && isfinite(numbers[i]) ? json_real(numbers[i])
                                                                            : json_null());
        json_array_append_new(list, object);
    }
    return list;
}

json_t *comparison_to_json(const struct comparison *comparison)
{
    return json_pack("{ss? so so so so sO}", "verdict", verdict_name(comparison->verdict), "base",
                     used_traces(comparison, SIDE_BASE), "new", used_traces(comparison, SIDE_NEW),
                     "checks", findings_to_json(&comparison->checks), "differences",
                     findings_to_json(&comparison->differences), "notes", comparison->notes);
}

/*
 * Empties the text into a code span, where nothing is markup, a link or a mention. In a table a bar
 * ends the cell even there, unless it is escaped.
 */
static void put_code_span(struct buffer *out, struct buffer *text, bool is_in_table)
{
    size_t fence = 1;

    for (const char *next = buffer_string(text); *next; next++)
        fence = MAX(fence, strspn(next, "`") + 1);
    put_repeated(out, '`', fence);
    put_string(out, fence > 1 ? " " : "");
    for (const char *next = buffer_string(text); *next; next++) {
        put_string(out, *next == '|' && is_in_table ? "\\" : "");
        put_byte(out, *next);
    }
    put_string(out, fence > 1 ? " " : "");
    put_repeated(out, '`', fence);
    text->size = 0;
}

static void put_markdown_row(struct buffer *out, const struct finding *finding)
{
    struct buffer text = {};

    put_string(out, "| ");
    put_cell(&text, finding, CELL_NAME);
    put_code_span(out, &text, true);
    for (size_t cell = CELL_BASE; cell < CELL_VERDICT; cell++) {
        put_string(out, " | ");
        put_cell(out, finding, cell);
    }
    if (finding->verdict)
        put_format(out, finding->verdict == VERDICT_PASS ? " | %s" : " | **%s**",
                   verdict_name(finding->verdict));
    if (finding->reason) {
        put_byte(out, ' ');
        put_printable(&text, span_of_string(finding->reason));
        put_code_span(out, &text, true);
    }
    put_string(out, " |\n");
    buffer_free(&text);
}

static void put_markdown_table(struct buffer *out, const char *title,
                               const struct findings *findings)
{
    if (!findings->count)
        return;
    put_format(out, "\n### %s\n\n|", title);
    for (size_t cell = 0; cell < cell_count(findings); cell++)
        put_format(out, " %s |", headings[cell]);
    put_string(out, "\n|");
    for (size_t cell = 0; cell < cell_count(findings); cell++)
        put_string(out, cell == CELL_NAME || cell == CELL_VERDICT ? "---|" : "--:|");
    put_byte(out, '\n');
    array_each (finding, findings)
        put_markdown_row(out, finding);
}

void put_comparison_markdown(struct buffer *out, const struct comparison *comparison)
{
    struct buffer text = {};
    size_t index;
    json_t *note;

    put_format(out, "## Tracewell: %s\n\n",
               comparison->verdict ? verdict_name(comparison->verdict) : "comparison");
    put_sides(&text, comparison);
    put_code_span(out, &text, false);
    put_string(out, json_array_size(comparison->notes) ? "\n\n" : "\n");
    json_array_foreach (comparison->notes, index, note) {
        put_string(out, "- ");
        put_plainly(&text, note);
        put_code_span(out, &text, false);
        put_byte(out, '\n');
    }
    put_markdown_table(out, "Checks", &comparison->checks);
    put_markdown_table(out, "Differences", &comparison->differences);
    buffer_free(&text);
}

static void put_test_case(struct buffer *out, const struct finding *finding)
{
    struct buffer text = {};

    for (size_t cell = CELL_BASE; cell < CELL_COUNT; cell++) {
        put_format(&text, "%s%s ", text.size ? ", " : "", headings[cell]);
        put_cell(&text, finding, cell);
    }
    put_string(out, "    <testcase classname=\"tracewell\" name=\"");
    put_xml_text(out, span_of_string(finding->name));
    put_string(out, "\">");
    if (finding->verdict != VERDICT_PASS) {
        put_format(out, "<%s message=\"", finding->verdict == VERDICT_FAIL ? "failure" : "skipped");
        put_xml_text(out, buffer_span(&text));
        put_string(out, "\"/>");
    }
    put_string(out, "<system-out>");
    put_xml_text(out, buffer_span(&text));
    put_string(out, "</system-out></testcase>\n");
    buffer_free(&text);
}

void put_comparison_junit(struct buffer *out, const struct comparison *comparison)
{
    size_t counts[VERDICT_FAIL + 1] = {}, index;
    json_t *note;

    array_each (finding, &comparison->checks)
        counts[finding->verdict]++;
    put_format(out,
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
               "  <testsuite name=\"tracewell\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" "
               "skipped=\"%zu\">\n",
               comparison->checks.count, counts[VERDICT_FAIL], counts[VERDICT_INCONCLUSIVE]);
    array_each (finding, &comparison->checks)
        put_test_case(out, finding);
    put_string(out, "    <system-out>");
    json_array_foreach (comparison->notes, index, note) {
        put_xml_text(out, span_of_string(json_string_value(note)));
        put_byte(out, '\n');
    }
    put_string(out, "</system-out>\n  </testsuite>\n</testsuites>\n");
}

void put_comparison_flame(struct buffer *out, const struct comparison *comparison)
{
    const struct runs *runs = &comparison->runs;
    const struct inquiry *inquiry = comparison->stacks;
    struct flame_caption caption = {"No stacks", "",
                                    json_string_value(json_array_get(comparison->notes, 0))};
    struct flame flame = {};

    if (!inquiry_count(inquiry, runs, SIDE_BASE) || !inquiry_count(inquiry, runs, SIDE_NEW))
        caption.warning = inquiry->lack ? inquiry->lack : "Only one side has runs";
    for (size_t i = 0; i < runs->list.count; i++) {
        enum side side = runs->list.items[i].side;

        if (!inquiry->answers[i])
            continue;
        flame_add_answer(&flame, inquiry->answers[i], side == SIDE_BASE ? FLAME_BASE : FLAME_SHOWN,
                         1.0 / (double)inquiry_count(inquiry, runs, side));
        caption.title = json_string_value(total_cell(inquiry->answers[i], "event"));
        caption.unit = json_string_value(total_cell(inquiry->answers[i], "unit"));
    }
    put_flame_svg(out, &flame, caption);
    flame_clear(&flame);
}
