#include "client/compare/comparison.h"

#include "client/output/display.h"

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {nullptr, "pass", "inconclusive", "fail"};

    return names[verdict];
}

struct finding *findings_add(struct findings *findings, char *name, struct measurements *measure,
                             struct change_method method)
{
    struct values *base = &measure->values[SIDE_BASE], *newer = &measure->values[SIDE_NEW];
    struct finding *finding = array_push(findings);

    *finding = (struct finding){name,
                                measure->type,
                                {base->count, newer->count},
                                base->count && newer->count,
                                method.is_relative};
    if (finding->has_change)
        finding->change = change_between(base, newer, method);
    return finding;
}

static void add_note(struct comparison *comparison, char *note)
{
    json_array_append_new(comparison->notes, json_text(span_of_string(note)));
    free(note);
}

void comparison_add_notes(struct comparison *comparison)
{
    const struct runs *runs = &comparison->runs;

    array_each (run, &runs->list) {
        const char *side = run->side == SIDE_BASE ? "Base" : "New",
                   *id = json_string_at(run->trace, "id");

        if (run->flaw)
            add_note(comparison,
                     string_format("%s trace %s was left out: %s.", side, id, run->flaw));
        else if (json_array_size(json_object_get(run->trace, "loss")))
            add_note(comparison,
                     string_format("%s trace %s is used, though it lost events.", side, id));
    }
    array_each (each, &runs->inquiries) {
        const struct inquiry *inquiry = *each;
        bool is_answered =
            inquiry_count(inquiry, runs, SIDE_BASE) || inquiry_count(inquiry, runs, SIDE_NEW);

        if (inquiry->lack &&
            (is_answered || inquiry == comparison->stacks || runs->inquiries.count == 1))
            add_note(comparison, string_format("Runs were left out of %s: %s.", inquiry->source,
                                               inquiry->lack));
    }
}

static void findings_clear(struct findings *findings)
{
    array_each (finding, findings) {
        free(finding->name);
        free(finding->reason);
    }
    free(findings->items);
}

void comparison_clear(struct comparison *comparison)
{
    findings_clear(&comparison->checks);
    findings_clear(&comparison->differences);
    json_decref(comparison->notes);
    runs_close(&comparison->runs);
}
