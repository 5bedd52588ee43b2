#include "client/compare/runs.h"

#include "client/output/display.h"
#include "client/remote/traces.h"
#include "client/reports/question.h"
#include "client/reports/tables.h"

enum { MAX_RUNS = 200 };

static const char *id_of(const json_t *trace)
{
    return json_string_at(trace, "id") ? json_string_at(trace, "id") : "";
}

/* The caller frees it. */
static char *find_flaw(const json_t *trace, double max_loss)
{
    const char *state = json_string_at(trace, "state");
    double lost = 0, kept = (double)json_integer_at(trace, "events");
    json_t *entry;
    size_t index;

    if (!state || strcmp(state, "ready") != 0)
        return string_format("it is %s, not ready", state ? state : "unknown");
    json_array_foreach (json_object_get(trace, "loss"), index, entry) {
        if (!json_integer_at(entry, "count") && max_loss < 1)
            return string_format("it lost an unknown number of events (%s)",
                                 json_string_at(entry, "cause"));
        lost += (double)json_integer_at(entry, "count");
    }
    if (lost > max_loss * (lost + kept))
        return string_format("it lost %.3g%% of its events", 100 * lost / (lost + kept));
    return nullptr;
}

static struct run *find_run(const struct runs *runs, const char *id)
{
    array_each (run, &runs->list)
        if (id && strcmp(id_of(run->trace), id) == 0)
            return run;
    return nullptr;
}

static int add_side(struct runs *runs, enum side side, const char *operand, struct error *err)
{
    json_t *traces = api_list_traces(runs->api, operand, MAX_RUNS + 1, err), *trace;
    int status = traces ? 0 : -1;
    size_t index;

    if (json_array_size(traces) > MAX_RUNS)
        status = fail(err, E_INVALID, "\"%s\" selects more than %d traces: add last=N", operand,
                      MAX_RUNS);
    json_array_foreach (traces, index, trace)
        if (!find_run(runs, id_of(trace)))
            *array_push(&runs->list) =
                (struct run){json_incref(trace), side, find_flaw(trace, runs->max_loss)};
    json_decref(traces);
    return status;
}

int runs_open(struct runs *runs, struct api *api, const char *base, const char *newer,
              double max_loss, struct error *err)
{
    *runs = (struct runs){api, max_loss};
    if (add_side(runs, SIDE_NEW, newer, err))
        return -1;
    if (!runs->list.count)
        return fail(err, E_NOT_FOUND, "no trace matches \"%s\"", newer);
    return add_side(runs, SIDE_BASE, base, err);
}

void runs_close(struct runs *runs)
{
    array_each (each, &runs->inquiries) {
        struct inquiry *inquiry = *each;

        for (size_t i = 0; i < runs->list.count; i++)
            json_decref(inquiry->answers[i]);
        json_decref(inquiry->question);
        free(inquiry->answers);
        free(inquiry->source);
        free(inquiry->lack);
        free(inquiry);
    }
    array_each (run, &runs->list) {
        json_decref(run->trace);
        free(run->flaw);
    }
    free(runs->inquiries.items);
    free(runs->list.items);
}

static void note_lack(struct inquiry *inquiry, const char *lack)
{
    if (!inquiry->lack)
        inquiry->lack = string_copy(lack ? lack : "");
}

/* A few lost events can take many pairs with them. */
static bool has_dropped_too_many(const struct runs *runs, const json_t *answer)
{
    const json_t *count = total_cell(answer, "count");
    double kept = json_number_value(count ? count : total_cell(answer, "runs"));
    double dropped =
        json_number_value(json_object_get(json_object_get(answer, "stats"), "dropped"));

    return json_array_size(json_object_get(answer, "loss")) &&
           dropped > runs->max_loss * (dropped + kept);
}

/* Stacks take far more memory than all else, and only a flame graph needs them. */
static json_t *ask_report(const struct runs *runs, const char *name, const json_t *question,
                          struct error *err)
{
    struct buffer text = {};
    json_t *answer = report_fetch(runs->api, name, question, nullptr, &text, err)
                         ? nullptr
                         : report_parse(&text, true, err);
    json_t *tables = json_object_get(answer, "tables");

    if (!argument(runs->api->arguments, "svg"))
        json_array_remove(tables, index_of_named(tables, "stacks"));
    buffer_free(&text);
    return answer;
}

/* Percentiles do not add up, so each run gets a report of its own. */
static int ask_by_report(struct runs *runs, struct inquiry *inquiry, json_t *question,
                         struct error *err)
{
    for (size_t i = 0; i < runs->list.count; i++) {
        if (runs->list.items[i].flaw)
            continue;
        json_object_set_new(question, "traces", json_string(id_of(runs->list.items[i].trace)));
        json_t *answer = ask_report(runs, inquiry->source, question, err);

        if (!answer && err->code != E_BAD_CAPTURE && err->code != E_CONFLICT)
            return -1;
        if (answer && !has_dropped_too_many(runs, answer))
            inquiry->answers[i] = json_incref(answer);
        else
            note_lack(inquiry,
                      answer ? "too many pairs of events straddle lost data" : err->message);
        json_decref(answer);
    }
    return 0;
}

/* Sums may pass 64 bits, so integers are read as reals. */
static json_t *ask_query(struct api *api, const json_t *question, struct error *err)
{
    struct buffer text = {};
    json_t *answer = nullptr;

    if (!api_fetch(api, api_question("/v1/query", question), &text, err) &&
        !(answer = json_loads(buffer_string(&text), JSON_DECODE_INT_AS_REAL, nullptr)))
        error_set(err, E_INTERNAL, "the server's answer is not JSON");
    buffer_free(&text);
    return answer;
}

static void set_answer(struct runs *runs, struct inquiry *inquiry, const char *id, json_t *answer)
{
    struct run *run = find_run(runs, id);

    if (run) {
        json_decref(inquiry->answers[run - runs->list.items]);
        inquiry->answers[run - runs->list.items] = json_incref(answer);
    }
}

/* One query for all, since a type of event that some runs lack is then no mistake. */
static int ask_by_query(struct runs *runs, struct inquiry *inquiry, json_t *question,
                        struct error *err)
{
    struct buffer ids = {};
    json_t *item;
    size_t index;

    array_each (run, &runs->list) {
        if (!run->flaw) {
            put_format(&ids, "%s%s", ids.size ? "," : "", id_of(run->trace));
            inquiry->answers[run - runs->list.items] = json_null();
        }
    }
    if (!ids.size)
        return 0;
    json_object_set_new(question, "traces", json_text(buffer_span(&ids)));
    json_object_set_new(question, "group_by", json_pack("[s]", "trace"));
    json_t *answer = ask_query(runs->api, question, err);

    json_array_foreach (json_object_get(answer, "rows"), index, item)
        set_answer(runs, inquiry, json_string_value(json_array_get(item, 0)),
                   json_array_get(item, 1));
    json_array_foreach (json_object_get(answer, "skipped"), index, item) {
        set_answer(runs, inquiry, json_string_at(item, "trace"), nullptr);
        note_lack(inquiry, json_string_at(item, "reason"));
    }
    buffer_free(&ids);
    json_decref(answer);
    return answer ? 0 : -1;
}

const struct inquiry *runs_inquire(struct runs *runs, const char *source, json_t *question,
                                   struct error *err)
{
    array_each (inquiry, &runs->inquiries) {
        if (strcmp((*inquiry)->source, source) == 0 && json_equal((*inquiry)->question, question)) {
            json_decref(question);
            return *inquiry;
        }
    }
    struct inquiry *inquiry = *array_push(&runs->inquiries) = allocate(1, sizeof *inquiry);

    *inquiry = (struct inquiry){string_copy(source), json_copy(question),
                                allocate(runs->list.count, sizeof *inquiry->answers)};
    int status =
        (inquiry_is_query(inquiry) ? ask_by_query : ask_by_report)(runs, inquiry, question, err);

    json_decref(question);
    return status ? nullptr : inquiry;
}

size_t inquiry_count(const struct inquiry *inquiry, const struct runs *runs, enum side side)
{
    size_t count = 0;

    for (size_t i = 0; i < runs->list.count; i++)
        count += inquiry->answers[i] && runs->list.items[i].side == side;
    return count;
}
