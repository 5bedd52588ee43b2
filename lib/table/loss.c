#include "table/loss.h"

enum { ENTRIES_BEFORE_WIDENING = 1000 };

static const char *const cause_names[] = {
    [LOSS_RING_OVERRUN] = "ring overrun",       [LOSS_TRUNCATED_CAPTURE] = "truncated capture",
    [LOSS_DAMAGED_CAPTURE] = "damaged capture", [LOSS_DAMAGED_STORAGE] = "damaged storage",
    [LOSS_AGENT_DOWN] = "agent down",           [LOSS_EXPIRED] = "expired",
    [LOSS_SPOOL_OVERFLOW] = "spool overflow",   [LOSS_EARLIER_SNAPSHOT] = "earlier snapshot",
};

static json_t *integer_or_null(int64_t value, bool known)
{
    return known ? json_integer(value) : json_null();
}

static bool same_member(const json_t *a, const json_t *b, const char *key)
{
    return json_equal(json_object_get(a, key), json_object_get(b, key));
}

static bool widen_last_like(json_t *list, const json_t *entry)
{
    for (size_t i = json_array_size(list); i--;) {
        json_t *last = json_array_get(list, i);
        int64_t before = json_integer_at(last, "count"), more = json_integer_at(entry, "count");

        if (!same_member(last, entry, "cause") || !same_member(last, entry, "stream"))
            continue;
        json_object_set(last, "to", json_object_get(entry, "to"));
        json_object_set_new(last, "count", integer_or_null(time_add(before, more), before && more));
        return true;
    }
    return false;
}

void loss_add(json_t *list, struct loss loss)
{
    json_t *entry = json_pack("{ss so so so so}", "cause", cause_names[loss.cause], "stream",
                              loss.stream ? json_text(span_of_string(loss.stream)) : json_null(),
                              "from", integer_or_null(loss.from, loss.from != TIME_UNKNOWN), "to",
                              integer_or_null(loss.to, loss.to != TIME_UNKNOWN), "count",
                              integer_or_null((int64_t)loss.count, (int64_t)loss.count > 0));

    if (loss.detail)
        json_object_set_new(entry, "detail", json_text(span_of_string(loss.detail)));
    if (json_array_size(list) < ENTRIES_BEFORE_WIDENING || !widen_last_like(list, entry))
        json_array_append(list, entry);
    json_decref(entry);
}

static int64_t time_at(const json_t *entry, const char *key)
{
    return json_is_integer(json_object_get(entry, key)) ? json_integer_at(entry, key)
                                                        : TIME_UNKNOWN;
}

bool loss_add_entry(json_t *list, const json_t *entry)
{
    const char *name = json_string_at(entry, "cause");

    for (size_t cause = 0; name && cause < COUNT_OF(cause_names); cause++) {
        if (strcmp(name, cause_names[cause]) != 0)
            continue;
        loss_add(list, (struct loss){cause, json_string_at(entry, "stream"), time_at(entry, "from"),
                                     time_at(entry, "to"), json_integer_at(entry, "count"),
                                     json_string_at(entry, "detail")});
        return true;
    }
    return false;
}

bool loss_overlaps(const json_t *entry, int64_t from, int64_t to)
{
    const json_t *first = json_object_get(entry, "from"), *last = json_object_get(entry, "to");

    return (!json_is_integer(first) || json_integer_value(first) < to) &&
           (!json_is_integer(last) || json_integer_value(last) >= from);
}
