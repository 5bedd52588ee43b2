/* Streams samples of the whole machine, from a perf command line that the agent writes itself. */
#include "client/agent/duty.h"

#include <inttypes.h>

#include "client/agent/policy.h"
#include "client/output/display.h"
#include "client/sources/perf_recorder.h"

enum { USUAL_FREQUENCY = 99, REVIEW_MS = 1000 };

struct words {
    char **items;
    size_t count, capacity;
};

/* perf would expand a glob after the policy had seen it. */
static int add_event(const struct duty *duty, const char *name, struct words *words,
                     struct error *err)
{
    if (strpbrk(name, "*?"))
        return fail(err, E_INVALID, "\"%s\": perf's events are named one by one", name);
    *array_push(words) = string_format("--event=%s", name);
    return policy_check(&duty->agent->settings.arguments, "perf", name, err);
}

static int write_words(const struct duty *duty, struct words *words, struct error *err)
{
    json_t *events = json_object_get(duty->terms, "events"), *event;
    size_t index;

    *array_push(words) = string_copy("--all-cpus");
    *array_push(words) = string_copy("-g");
    *array_push(words) = string_format("--freq=%" PRId64, json_integer_at(duty->terms, "frequency")
                                                              ?: USUAL_FREQUENCY);
    json_array_foreach (events, index, event)
        if (add_event(duty, order_event_name(event), words, err))
            return -1;
    if ((!json_array_size(events) || json_array_size(json_object_get(duty->terms, "presets"))) &&
        add_event(duty, *preset_named("cpu")->events, words, err))
        return -1;
    *array_push(words) = nullptr;
    return 0;
}

/* The decoder needs no watermarks. They date the gap if the agent dies, and give its lag. */
static void review(struct duty *duty)
{
    duty_note_clock(duty, duty->uplink);
    uplink_put(duty->uplink,
               (struct frame){FRAME_WATERMARK,
                              .time = clock_now_ns(CLOCK_MONOTONIC) - REVIEW_MS * NS_PER_MS},
               span_of("", 0));
    duty->durable_ts = MAX(uplink_durable_watermark(duty->uplink), 0);
}

static int follow(struct duty *duty, struct perf_recorder *recorder, struct error *err)
{
    int64_t review_ms = clock_steady_ms() + REVIEW_MS;
    bool is_stopping = false;
    int more;

    duty_report(duty, PROGRESS_RECORDING);
    while ((more = perf_recorder_step(recorder, is_stopping ? -1 : duty->stop_fd, err)) > 0) {
        if (!is_stopping && (is_stopping = duty_is_over(duty)))
            perf_recorder_interrupt(recorder);
        if (!is_stopping && clock_steady_ms() >= review_ms) {
            review_ms = clock_steady_ms() + REVIEW_MS;
            review(duty);
        }
    }
    return more < 0 ? -1
           : duty_is_over(duty)
               ? 0
               : fail(err, E_IO, "perf ended early; the agent's log has its reason");
}

int stream_perf(struct duty *duty, struct error *err)
{
    struct perf_recorder recorder = {};
    struct words words = {};
    struct error later;
    sigset_t none;

    sigemptyset(&none);
    bool failed = write_words(duty, &words, err) ||
                  !(duty->uplink = duty_start_trace(duty, nullptr, err)) ||
                  perf_recorder_start(&recorder, words.items, &none, duty->agent->egress.remote,
                                      duty->uplink, err) ||
                  follow(duty, &recorder, err);

    if (recorder.perf.pid)
        perf_recorder_interrupt(&recorder);
    if (perf_recorder_finish(&recorder, &later) < 0)
        notice("order %s: warning: %s", duty->id, later.message);
    array_each (word, &words)
        free(*word);
    free(words.items);
    return failed ? -1 : duty_deliver(duty, err);
}
