#include "reports/selection.h"

#include <fnmatch.h>

#include "base/clock.h"
#include "query/describe.h"

int check_some_are_usable(const struct scan *scan, struct error *err)
{
    if (scan->used_traces)
        return 0;
    return fail(err, E_CONFLICT, "none of the selected traces could be used: %s",
                json_string_at(json_array_get(scan->skipped, 0), "reason"));
}

int select_recorded(struct scan *scan, trace_test_fn *test, const void *context, const char *lack,
                    struct error *err)
{
    if (check_some_are_usable(scan, err))
        return -1;
    array_each (view, &scan->snapshot.views) {
        if (!view->is_usable || test(context, view))
            continue;
        view->is_usable = false;
        scan->used_traces--;
        json_array_append_new(scan->skipped,
                              json_pack("{so so}", "trace", json_trace_id(view->trace->id),
                                        "reason", json_text(span_of_string(lack))));
    }
    return scan->used_traces ? 0 : fail(err, E_BAD_CAPTURE, "%s", lack);
}

struct task_choice task_choice_of(const char *pattern)
{
    struct task_choice choice = {pattern};

    if (!pattern || !parse_integer(pattern, &choice.tid))
        choice.tid = NOT_RECORDED;
    return choice;
}

void task_choice_clear(struct task_choice *choice)
{
    map_clear(&choice->verdicts, nullptr);
}

bool task_is_chosen(struct task_choice *choice, struct task task)
{
    static const bool verdicts[] = {false, true};

    if (!choice->pattern || choice->tid != NOT_RECORDED)
        return !choice->pattern || task.tid == choice->tid;
    if (!task.comm)
        return false;
    const bool *verdict = map_get(&choice->verdicts, task.comm->number);

    if (!verdict)
        map_put(&choice->verdicts, task.comm->number,
                verdict = &verdicts[strcmp(choice->pattern, task.comm->bytes) == 0 ||
                                    fnmatch(choice->pattern, task.comm->bytes, 0) == 0]);
    return *verdict;
}
