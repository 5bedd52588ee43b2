/* A duty: an order as this machine carries it out, on a thread of its own. */
#pragma once

#include "client/agent/agent.h"
#include "client/sources/ftrace_setup.h"
#include "client/uplink/uplink.h"
#include "proto/order.h"

struct duty {
    struct agent *agent;
    json_t *terms;
    const char *id;
    char run[9]; /* tells this attempt's instance and spooled traces from an earlier one's */
    unsigned trace_count;

    pthread_t thread;
    bool has_thread;
    int stop_fd;
    _Atomic bool is_stopped;
    _Atomic enum order_progress progress;
    _Atomic int64_t changed_ms;
    struct error failure;       /* once it is refused or has failed */
    _Atomic int64_t durable_ts; /* how far the server has its recording, or 0 */

    struct instance instance;
    struct event_list events;
    struct uplink *uplink;

    /* A flight recorder's. The lock is for its instance and for these, once it is armed. */
    pthread_mutex_t ring_lock;
    int64_t whole_from_ts; /* the rings were given every event since */
    enum loss_cause cause_before;
    _Atomic int64_t saved_ms;

    /* A snapshot's flight recorders. */
    ARRAY(struct duty *) flights;
};

/* ---- For the main thread ---- */

/* The terms have an "id" that is of the right form. */
struct duty *duty_new(struct agent *, json_t *terms);

/* Takes over the instance and the trace that a killed agent left of this order, if it left both. */
void duty_adopt(struct duty *);

void duty_launch(struct duty *);
void duty_fail(struct duty *, const struct error *);
void duty_stop(struct duty *);

/* Waits for its thread. */
void duty_free(struct duty *);

/* ---- For its own thread ---- */

/* Each carries out one kind of order. */
typedef int duty_fn(struct duty *, struct error *);
duty_fn stream_ftrace, stream_perf, keep_flight, save_snapshot;

void duty_report(struct duty *, enum order_progress);

/* Whether it was stopped, or its time is up. */
bool duty_is_over(struct duty *);

/* Starts a trace of the order in the spool. With an incident it is a pinned part of that. */
struct uplink *duty_start_trace(struct duty *, const char *incident, struct error *);

/*
 * Tells a trace what is now known of its clock. Returns false if that has
 * moved so far that a new trace is called for, and its tracer can start one.
 */
bool duty_note_clock(const struct duty *, struct uplink *);

/* Closes the trace and waits until it is durable. If the agent quits first, it stays spooled. */
int duty_deliver(struct duty *, struct error *);

/* Sets an instance up for the order, or for its trigger alone, within the policy. */
int duty_set_up(struct duty *, struct error *);
int duty_set_up_trigger(struct duty *, const struct instance *, struct error *);

/* Enables the order's events that have appeared since, as far as the policy allows. */
int duty_enable_new_events(struct duty *, struct error *);

/* Whether duty_set_up() would allow it, for an instance that is set up already. */
int duty_check_policy(struct duty *, struct error *);
