/* Streams an order's ftrace events, as one trace after another. */
#include "client/agent/duty.h"

#include <xxhash.h>

#include "base/file.h"
#include "client/sources/ftrace_recorder.h"

/* Each wake-up costs more than the events that it moves. */
enum { TICK_MS = 250, NAMES_MS = 950 };

/* A trace that ends can expire, and queries of a live one have less to go through. */
enum { TRACE_MAX_MS = 3600000, REVIEW_MS = 1000, HANDOVER_MS = 500 };

struct stream_state {
    struct ftrace_recorder *recorder;
    uint64_t modules, events;
    int64_t started_ms, review_ms;
};

/* Which are loaded, and where. Their counts of users, which keep changing, are left out. */
static uint64_t hash_modules()
{
    struct buffer list = {};
    struct error ignored;
    uint64_t hash = 0;

    file_read("/proc/modules", &list, &ignored);
    for (struct reader r = reader_over(buffer_span(&list), ORDER_UNKNOWN); r.left;) {
        struct span line = read_line(&r);
        const uint8_t *place = memmem(line.bytes, line.size, " Live ", strlen(" Live "));

        hash = place ? XXH64(place, line.bytes + line.size - place, hash) : hash;
    }
    buffer_free(&list);
    return hash;
}

/* What the old trace cannot deliver at once stays in the spool, as a leftover. */
static int start_next_trace(struct duty *duty, struct stream_state *state, struct error *err)
{
    struct uplink *old = duty->uplink;
    struct uplink *new =
        duty_enable_new_events(duty, err) ? nullptr : duty_start_trace(duty, nullptr, err);
    struct error ignored;

    if (!new)
        return -1;
    int status = ftrace_recorder_switch(state->recorder, duty->uplink = new, err);

    uplink_end(old);
    uplink_linger(old, HANDOVER_MS, &ignored);
    uplink_free(old);
    state->started_ms = clock_steady_ms();
    return status;
}

/* A trace has one set of formats and symbols, and one offset to the server's clock. */
static int review(struct duty *duty, struct stream_state *state, struct error *err)
{
    uint64_t modules = hash_modules();

    state->review_ms = clock_steady_ms() + REVIEW_MS;
    if (uplink_is_full(duty->uplink) ||
        (duty_note_clock(duty, duty->uplink) && modules == state->modules &&
         clock_steady_ms() - state->started_ms < TRACE_MAX_MS))
        return 0;
    state->modules = modules;
    return start_next_trace(duty, state, err);
}

static int follow(struct duty *duty, struct stream_state *state, struct error *err)
{
    duty_report(duty, PROGRESS_RECORDING);
    duty->durable_ts = clock_now_ns(CLOCK_MONOTONIC);
    state->events = ftrace_recorder_events(state->recorder);
    while (!duty_is_over(duty)) {
        if (ftrace_recorder_step(state->recorder, duty->stop_fd, err) ||
            (clock_steady_ms() >= state->review_ms && review(duty, state, err)))
            return -1;
        uint64_t events = ftrace_recorder_events(state->recorder);

        duty->agent->events += events - state->events;
        state->events = events;
        if (uplink_durable_watermark(duty->uplink) > 0)
            duty->durable_ts = uplink_durable_watermark(duty->uplink);
    }
    return ftrace_recorder_stop(state->recorder, duty->agent->egress.quit_fd, err);
}

static int prepare(struct duty *duty, struct error *err)
{
    if (duty->uplink) /* adopted. The policy may have changed since */
        return duty_check_policy(duty, err);
    char *name = string_format("%s-%s-%s", duty->agent->instance_prefix, duty->id, duty->run);
    bool failed = instance_create_lasting(&duty->instance, name, err) || duty_set_up(duty, err) ||
                  !(duty->uplink = duty_start_trace(duty, nullptr, err));

    free(name);
    return failed ? -1 : 0;
}

int stream_ftrace(struct duty *duty, struct error *err)
{
    struct stream_state state = {.modules = hash_modules(), .started_ms = clock_steady_ms()};
    struct ftrace_source source = {&duty->instance, &duty->events, TICK_MS, NAMES_MS};
    bool failed = prepare(duty, err) ||
                  !(state.recorder = ftrace_recorder_start(source, duty->uplink, err)) ||
                  follow(duty, &state, err);

    ftrace_recorder_free(state.recorder);
    instance_destroy(&duty->instance);
    return failed ? -1 : duty_deliver(duty, err);
}
