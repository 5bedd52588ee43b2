#include "proto/order.h"

#include "base/clock.h"
#include "proto/description.h"

enum {
    MAX_EVENTS = 256,
    MAX_LABELS = 30,
    MAX_FILTER_BYTES = 1024,
    MAX_FREQUENCY = 10000,
    MAX_NAME_BYTES = 253
};
enum { USUAL_COOLDOWN_S = 60 };

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

const struct preset presets[] = {
    {"sched", {"sched:*"}},
    {"irq", {"irq:*", "irq_vectors:*", "workqueue:*"}},
    {"block", {"block:*"}},
    {"net",
     {"net:net_dev_queue", "net:net_dev_xmit", "net:netif_receive_skb", "napi:*", "skb:kfree_skb",
      "tcp:tcp_retransmit_skb", "sock:inet_sock_set_state"}},
    {"memory", {"vmscan:*", "compaction:*", "oom:*"}},
    {"cpu", {"cpu-clock"}, true},
    {},
};

static const char *const progress_names[] = {
    [PROGRESS_WAITING] = "waiting",     [PROGRESS_STARTING] = "starting",
    [PROGRESS_RECORDING] = "recording", [PROGRESS_ARMED] = "armed",
    [PROGRESS_SENDING] = "sending",     [PROGRESS_DONE] = "done",
    [PROGRESS_REFUSED] = "refused",     [PROGRESS_FAILED] = "failed",
    [PROGRESS_MISSED] = "missed",
};

const struct preset *preset_named(const char *name)
{
    for (const struct preset *preset = presets; name && preset->name; preset++)
        if (strcmp(preset->name, name) == 0)
            return preset;
    return nullptr;
}

const char *progress_name(enum order_progress progress)
{
    return progress_names[progress];
}

enum order_progress progress_of(const json_t *entry)
{
    const char *name = json_string_at(entry, "state") ?: "";
    enum order_progress progress = 0;

    while (progress < PROGRESS_COUNT && strcmp(progress_names[progress], name) != 0)
        progress++;
    return progress;
}

enum order_kind order_kind(const json_t *order)
{
    return json_object_get(order, "flights") ? ORDER_SNAPSHOT
           : json_object_get(order, "keep")  ? ORDER_FLIGHT
                                             : ORDER_RECORD;
}

const char *order_kind_name(enum order_kind kind)
{
    static const char *const names[] = {
        [ORDER_RECORD] = "record", [ORDER_FLIGHT] = "flight", [ORDER_SNAPSHOT] = "snapshot"};

    return names[kind];
}

bool order_uses_perf(const json_t *order)
{
    const struct preset *first =
        preset_named(json_string_value(json_array_get(json_object_get(order, "presets"), 0)));

    return json_is_true(json_object_get(order, "perf")) || (first && first->is_perf);
}

const char *order_event_name(const json_t *event)
{
    return json_string_value(event) ?: json_string_at(event, "event");
}

int64_t order_duration_ns(const json_t *order, const char *key)
{
    int64_t ns;

    return parse_duration(json_string_at(order, key) ?: "", &ns) ? ns : 0;
}

int64_t order_cooldown_ns(const json_t *order)
{
    return order_duration_ns(order, "cooldown") ?: USUAL_COOLDOWN_S * NS_PER_S;
}

int64_t order_end_ns(const json_t *order)
{
    return json_integer_at(order, "ends_ns") ?: INT64_MAX;
}

int agent_name_check(const char *name, struct error *err)
{
    if (!*name || *name == '.' || name[strspn(name, WORD_CHARACTERS ".")] ||
        strlen(name) > MAX_NAME_BYTES)
        return fail(
            err, E_INVALID,
            "\"%s\": an agent's name is 1 to %d letters, digits and _-., and starts with no dot",
            name, MAX_NAME_BYTES);
    return 0;
}

/* No dot or slash: perf would take such a name for a file to load. */
bool event_pattern_is_valid(const char *pattern)
{
    size_t size = strlen(pattern);

    return size && size <= MAX_NAME_BYTES && strspn(pattern, WORD_CHARACTERS ":*?") == size &&
           *pattern != ':' && pattern[size - 1] != ':';
}

static int check_event(json_t *event, bool is_perf, struct error *err)
{
    const char *name = order_event_name(event) ?: "", *filter = json_string_at(event, "filter");

    if (json_is_object(event) &&
        json_check_keys(event, is_perf ? "event" : "event filter", "key", err))
        return -1;
    if (!event_pattern_is_valid(name))
        return fail(err, E_INVALID, "\"%s\" is not an event such as sched or sched:sched_switch",
                    name);
    if (json_object_get(event, "filter") &&
        (!filter || !*filter || strlen(filter) > MAX_FILTER_BYTES || strpbrk(filter, "\r\n")))
        return fail(err, E_INVALID, "a filter is one line of up to %d bytes", MAX_FILTER_BYTES);
    return 0;
}

static int check_preset(json_t *name, bool is_perf, struct error *err)
{
    const struct preset *preset = preset_named(json_string_value(name));
    struct buffer known = {};

    if (preset && preset->is_perf != is_perf)
        return fail(err, E_INVALID,
                    "ftrace and perf need an order each, and the preset %s is for %s", preset->name,
                    preset->is_perf ? "perf" : "ftrace");
    if (preset)
        return 0;
    for (preset = presets; preset->name; preset++)
        put_format(&known, " %s", preset->name);
    error_set(err, E_INVALID, "there is no preset \"%s\", only:%s", json_string_value(name) ?: "",
              buffer_string(&known));
    buffer_free(&known);
    return -1;
}

static int check_list(json_t *order, const char *key, int (*check)(json_t *, bool, struct error *),
                      struct error *err)
{
    json_t *list = json_object_get(order, key), *item;
    size_t index;

    if (list && (!json_is_array(list) || json_array_size(list) > MAX_EVENTS))
        return fail(err, E_INVALID, "%s must be a list of up to %d", key, MAX_EVENTS);
    json_array_foreach (list, index, item)
        if (check(item, order_uses_perf(order), err))
            return -1;
    return 0;
}

static int check_values(json_t *order, struct error *err)
{
    static const char *const durations[] = {"duration", "keep", "cooldown"};
    json_t *perf = json_object_get(order, "perf"), *name = json_object_get(order, "name");
    json_t *labels = json_object_get(order, "labels"), *trigger = json_object_get(order, "trigger");
    int64_t frequency = json_integer_at(order, "frequency");

    for (size_t i = 0; i < COUNT_OF(durations); i++)
        if (json_object_get(order, durations[i]) && order_duration_ns(order, durations[i]) <= 0)
            return fail(err, E_INVALID, "%s must be a time such as 30s or 5m", durations[i]);
    if (perf && !json_is_boolean(perf))
        return fail(err, E_INVALID, "perf must be true or false");
    if (json_object_get(order, "frequency") && (frequency < 1 || frequency > MAX_FREQUENCY))
        return fail(err, E_INVALID, "frequency must be from 1 to %d", MAX_FREQUENCY);
    if (json_object_size(labels) > MAX_LABELS || json_object_get(labels, "order") ||
        json_object_get(labels, "incident"))
        return fail(err, E_INVALID, "an order may have %d labels, other than order and incident",
                    MAX_LABELS);
    if (trigger && check_event(trigger, false, err))
        return fail_within(err, "trigger");
    return (name && description_check_text("name", name, err)) ||
                   (labels && description_check_labels(labels, err)) ||
                   check_list(order, "presets", check_preset, err) ||
                   check_list(order, "events", check_event, err)
               ? -1
               : 0;
}

static int check_combination(const json_t *order, struct error *err)
{
    bool is_perf = order_uses_perf(order), is_flight = json_object_get(order, "keep");

    if (!is_perf && !json_array_size(json_object_get(order, "presets")) &&
        !json_array_size(json_object_get(order, "events")))
        return fail(err, E_INVALID, "say what to record: events, presets or perf");
    if (!is_perf && json_object_get(order, "frequency"))
        return fail(err, E_INVALID, "frequency is for perf");
    if (is_perf && is_flight)
        return fail(err, E_INVALID, "a flight recorder uses ftrace, not perf");
    if (!is_flight && (json_object_get(order, "trigger") || json_object_get(order, "cooldown")))
        return fail(err, E_INVALID, "trigger and cooldown are for a flight recorder: give keep");
    return 0;
}

int order_check(json_t *order, struct error *err)
{
    static const char keys[] =
        "select name labels presets events perf frequency duration keep trigger cooldown";

    return json_check_keys(order, keys, "key", err) || check_values(order, err) ||
                   check_combination(order, err)
               ? -1
               : 0;
}

uint64_t order_new_id()
{
    return (uint64_t)arc4random() << 32 | arc4random() | 1;
}
