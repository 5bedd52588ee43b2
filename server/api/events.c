/* GET /v1/traces/ID/events */
#include "base/clock.h"
#include "query/event_csv.h"
#include "query/event_json.h"
#include "query/event_text.h"
#include "server/api/call.h"

enum { USUAL_PAGE = 1000, LARGEST_PAGE = 100000 };

enum style { STYLE_PAGE, STYLE_NDJSON, STYLE_CSV, STYLE_TEXT };

static const struct {
    const char *name, *content_type;
} styles[] = {
    [STYLE_PAGE] = {"json", "application/json"},
    [STYLE_NDJSON] = {"ndjson", "application/x-ndjson"},
    [STYLE_CSV] = {"csv", "text/csv; charset=utf-8"},
    [STYLE_TEXT] = {"text", "text/plain; charset=utf-8"},
};

struct answer {
    struct call *call;
    enum style style;
    bool follows;
    int64_t room; /* for events */
    struct position position;
    struct scan scan;
    const struct trace_view *view;
    struct event_json json;
    struct event_csv csv;
    struct event_text text;
};

/* A parameter that an earlier call of the same `follow` may have moved on. */
static const char *current(const struct call *call, const char *name)
{
    return json_string_at(call->resumed ? call->resumed : call->parameters, name);
}

static int read_parameters(struct answer *answer, struct error *err)
{
    const struct call *call = answer->call;
    const char *format = call_parameter(call, "format"), *cursor = current(call, "cursor");

    answer->follows = call_switch(call, "follow");
    answer->style = answer->follows && !format ? STYLE_NDJSON : STYLE_PAGE;
    while (format && strcmp(styles[answer->style].name, format) != 0)
        if (++answer->style == COUNT_OF(styles))
            return fail(err, E_INVALID, "unknown format \"%s\" (known: json, ndjson, csv, text)",
                        format);
    if (answer->follows && answer->style != STYLE_NDJSON && answer->style != STYLE_TEXT)
        return fail(err, E_INVALID, "follow works with format=text or ndjson only");
    answer->room = answer->style == STYLE_PAGE ? USUAL_PAGE : INT64_MAX;
    if (call_limit(call, answer->style == STYLE_PAGE ? LARGEST_PAGE : INT64_MAX, &answer->room,
                   err))
        return -1;
    if (call->resumed)
        answer->room = json_integer_at(call->resumed, "room");
    answer->position = POSITION_START;
    return cursor ? cursor_parse(cursor, trace_id_parse(call->trace), &answer->position, err) : 0;
}

/* A live CTF trace has events beyond its watermark. A cursor that went there would skip others. */
static int next_event(const struct answer *answer, struct listing *listing, struct run **run,
                      struct error *err)
{
    int found = listing_next(listing, run, err);
    bool goes_on =
        (answer->style == STYLE_PAGE || answer->follows) && view_is_growing(answer->view);

    return found > 0 && goes_on && (*run)->position.key[COLUMN_TS] >= view_watermark(answer->view)
               ? 0
               : found;
}

/* Returns 1 if events are left for lack of room, 0, or -1. */
static int put_events(struct answer *answer, struct error *err)
{
    struct output *output = &answer->call->output;
    struct listing listing;
    struct run *run;
    int found;

    listing_open(&listing, &answer->scan, answer->position);
    for (size_t count = 0; (found = next_event(answer, &listing, &run, err)) > 0 && answer->room;
         count++) {
        if (answer->style == STYLE_PAGE && count)
            put_byte(&output->buffer, ',');
        if (answer->style == STYLE_CSV)
            put_event_csv(&answer->csv, run, &output->buffer);
        else if (answer->style == STYLE_TEXT)
            put_event_text(&answer->text, run, &output->buffer);
        else
            put_event_json(&answer->json, run, &output->buffer);
        if (answer->style == STYLE_NDJSON)
            put_byte(&output->buffer, '\n');
        answer->position = run->position;
        answer->room--;
        if ((found = output_flush_if_full(output, err)))
            break;
    }
    listing_close(&listing);
    return found;
}

static bool more_may_come(const struct answer *answer)
{
    return view_is_growing(answer->view) &&
           view_watermark(answer->view) < scan_end_of(&answer->scan, answer->view);
}

static json_t *cursor_of(const struct answer *answer)
{
    char *text = cursor_format(answer->view->trace->id, answer->position);
    json_t *cursor = json_string(text);

    free(text);
    return cursor;
}

static int put_page(struct answer *answer, struct error *err)
{
    struct buffer *out = &answer->call->output.buffer;

    put_string(out, "{\"events\":[");
    int has_more = put_events(answer, err);
    json_t *next = has_more || more_may_come(answer) ? cursor_of(answer) : json_null();

    put_string(out, "],\"next\":");
    put_json(out, next, false);
    put_string(out, ",\"loss\":");
    put_json(out, answer->scan.loss, answer->call->quote_integers);
    put_string(out, "}\n");
    json_decref(next);
    return MIN(has_more, 0);
}

/* The headers have gone by the time that a follower's later loss is known, so that gets a line. */
static void put_new_loss(struct answer *answer)
{
    struct call *call = answer->call;
    json_t *known = json_object_get(call->resumed, "loss"), *fresh = json_array(), *entry;
    size_t index;

    json_array_foreach (answer->scan.loss, index, entry)
        if (!json_equal(entry, json_array_get(known, index)))
            json_array_append(fresh, entry);
    if (json_array_size(fresh))
        call_reply(call, json_pack("{sO}", "loss", fresh));
    json_decref(fresh);
}

/* A time ago is fixed when the request begins. */
static json_t *fixed_bound(struct time_bound bound)
{
    if (!bound.is_given)
        return nullptr;
    return bound.is_wall ? json_time(bound.ns) : json_sprintf("%" PRId64, bound.ns);
}

static int put_stream(struct answer *answer, struct error *err)
{
    struct call *call = answer->call;
    const struct scan *scan = &answer->scan;

    if (call->resumed)
        put_new_loss(answer);
    else
        call_report_loss(call, scan->loss);
    if (answer->style == STYLE_CSV)
        event_csv_open(&answer->csv, scan, answer->json.wall_offset, &call->output.buffer);
    if (put_events(answer, err) < 0)
        return -1;
    if (answer->follows && answer->room && more_may_come(answer))
        call_again(call, json_pack("{so sI sO so* so*}", "cursor", cursor_of(answer), "room",
                                   (json_int_t)answer->room, "loss", scan->loss, "from",
                                   fixed_bound(scan->from), "to", fixed_bound(scan->to)));
    return output_flush(&call->output, err);
}

static int put_answer(struct answer *answer, struct error *err)
{
    struct call *call = answer->call;
    struct scope scope = {call->trace, call_parameter(call, "type"), call_parameter(call, "where"),
                          current(call, "from"), current(call, "to")};

    if (scan_open(&answer->scan, call->store, &scope, err) || scan_plan(&answer->scan, err) ||
        view_check_usable(answer->view = answer->scan.snapshot.views.items, err))
        return -1;
    answer->json = (struct event_json){call->quote_integers, view_wall_offset(answer->view)};
    call->content_type = styles[answer->style].content_type;
    return answer->style == STYLE_PAGE ? put_page(answer, err) : put_stream(answer, err);
}

int list_events(struct call *call, struct error *err)
{
    struct answer answer = {call};

    if (read_parameters(&answer, err))
        return -1;
    int status = put_answer(&answer, err);

    event_json_clear(&answer.json);
    event_csv_clear(&answer.csv);
    event_text_clear(&answer.text);
    call_close_scan(call, &answer.scan);
    return status;
}
