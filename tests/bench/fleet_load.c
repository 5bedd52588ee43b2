/*
 * Simulated agents, for tests/bench/fleet. Each enrols, sends heartbeats, and replays the
 * sub-buffers of a trace.dat of version 6 on eight streams, as often and in the frames that a real
 * agent would.
 *
 * Usage: fleet_load FILE NAME AGENTS EVENTS_PER_S SECONDS live|backlog
 * It prints "started", the clock's offset and the traces' ids, and once all is durable, the number
 * of events.
 */
#include <inttypes.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "client/output/display.h"
#include "client/remote/api.h"
#include "client/uplink/uplink.h"
#include "formats/ftrace/dat.h"
#include "proto/trace_id.h"

enum { STREAMS = 8, TICK_MS = 250, WATERMARK_LAG_MS = 200, HEARTBEAT_MS = 5000 };

/* The agents of a shift send at one moment, and send the same bytes, so that those are made once.
 */
enum { SHIFTS = 25 };

/* A backlog leaves its spool many ticks at a time. */
enum { BACKLOG_TICKS = 20, WINDOW_BYTES = 256 << 10 };

enum { ENLISTING_AT_ONCE = 32, LONGEST_PAGE_MS = 10, UPTIME_S = 100000 };
enum { TASKS = 300, FIRST_MADE_UP_TID = 1 << 22 };

struct page {
    const uint8_t *bytes;
    uint64_t events, length_ns;
};

struct shift {
    uint64_t positions[STREAMS], events;
    size_t next_page;
    struct buffer unsent;
};

struct member {
    struct load *load;
    struct api api;
    struct uplink *uplink;
};

struct load {
    struct buffer file;
    struct dat dat;
    ARRAY(struct page) pages;
    ZSTD_CCtx *compressor;
    struct shift shifts[SHIFTS];
    struct member *members;
    int64_t agents, events_per_s, seconds, wall_offset_ns;
    bool is_live;

    const char *name;
    struct remote remote;
    struct buffer start; /* the frames that precede the events */
    sem_t turns;
};

static void check(bool is_fine, const struct error *err)
{
    if (!is_fine)
        _exit(report_error("fleet_load", err));
}

static int load_all(const struct stream *stream, uint64_t position, struct buffer *out,
                    uint64_t *start, struct error *err)
{
    put_span(out, buffer_span(stream->source));
    *start = 0;
    return 0;
}

/* Those that are well filled and brief, as a busy CPU's are. */
static void add_page(struct load *load, const uint8_t *bytes)
{
    const struct subbuffer_layout *layout = &load->dat.layout;
    struct page page = {bytes};
    struct subbuffer walk;
    struct raw_event event;
    struct error err;

    check(subbuffer_open(&walk, layout, span_of(bytes, layout->size), &err) == 0, &err);
    uint64_t start = walk.time;

    for (; subbuffer_peek(&walk, layout->order, &event) == SUBBUFFER_EVENT; page.events++)
        subbuffer_pass(&walk, &event);
    page.length_ns = walk.time - start;
    if (!walk.follows_loss && page.length_ns < LONGEST_PAGE_MS * NS_PER_MS &&
        (size_t)(walk.end - bytes) > layout->size / 2)
        *array_push(&load->pages) = page;
}

static void read_capture(struct load *load, const char *path)
{
    static struct stream stream = {{"file", CONTENT_FILE}, .load = load_all};
    struct error err;

    check(file_read(path, &load->file, &err) == 0, &err);
    stream.size = load->file.size;
    stream.source = &load->file;
    check(dat_open(&load->dat, &stream, &err) == 0, &err);
    check(load->dat.version == 6, &(struct error){E_INVALID, "the file must be of version 6"});
    array_each (ring, &load->dat.rings)
        for (uint64_t at = 0; at + ring->subbuffer_size <= ring->size; at += ring->subbuffer_size)
            add_page(load, load->file.bytes + ring->offset + at);
    check(load->pages.count, &(struct error){E_INVALID, "the file has no busy sub-buffers"});
}

static void encode(struct load *load, const char *name, enum content content, uint64_t *position,
                   struct span bytes, struct buffer *frames)
{
    struct frame frame = {
        FRAME_DATA, .stream = {"", content, load->dat.layout.order, load->dat.layout.long_size}};

    snprintf(frame.stream.name, sizeof frame.stream.name, "%s", name);
    for (struct reader r = reader_over(bytes, ORDER_UNKNOWN); r.left;
         *position += frame.plain_size) {
        frame.position = *position;
        frame_encode(&frame, read_span(&r, MIN(r.left, FRAME_USUAL_PLAIN_SIZE)), load->compressor,
                     frames);
    }
}

/* A busy machine's tasks: those of the file, and others to make up the number. */
static void encode_tasks(struct load *load, struct buffer *frames)
{
    struct reader saved = reader_over(load->dat.task_names, ORDER_UNKNOWN);
    struct buffer names = {}, cgroups = {};

    for (int i = 0; i < TASKS; i++) {
        struct span line = read_line(&saved);
        struct reader start = reader_over(line, ORDER_UNKNOWN);
        uint64_t tid = line.size ? read_digits(&start, 10) : FIRST_MADE_UP_TID + (uint64_t)i;

        put_format(&names, "0 %" PRIu64 " %.*s%s\n", tid, (int)start.left, start.next,
                   line.size ? "" : "worker");
        put_format(&cgroups, "0 %" PRIu64 " /system.slice/unit-%d.service\n", tid, i % 20);
    }
    encode(load, "tasks", CONTENT_TASK_NAMES, &(uint64_t){}, buffer_span(&names), frames);
    encode(load, "cgroups", CONTENT_TASK_CGROUPS, &(uint64_t){}, buffer_span(&cgroups), frames);
    buffer_free(&names);
    buffer_free(&cgroups);
}

/* As in an agent's header, the symbols and the names are left out, for streams of their own. */
static void encode_start(struct load *load, struct buffer *frames)
{
    struct span header = load->dat.header, kallsyms = load->dat.kallsyms,
                names = load->dat.task_names;
    const uint8_t *middle = kallsyms.bytes + kallsyms.size, *end = names.bytes + names.size;
    struct buffer bare = {};

    put_bytes(&bare, header.bytes, kallsyms.bytes - 4 - header.bytes);
    put_repeated(&bare, 0, 4);
    put_bytes(&bare, middle, names.bytes - 8 - middle);
    put_repeated(&bare, 0, 8);
    put_bytes(&bare, end, header.bytes + header.size - end);
    encode(load, "header", CONTENT_FTRACE_HEADER, &(uint64_t){}, buffer_span(&bare), frames);
    encode(load, "kallsyms", CONTENT_KALLSYMS, &(uint64_t){}, kallsyms, frames);
    encode_tasks(load, frames);
    buffer_free(&bare);
}

/* The tick that ends at `now_ts`, with sub-buffers until the shift has sent `events` in all. */
static void encode_tick(struct load *load, struct shift *shift, int64_t now_ts, uint64_t events,
                        struct buffer *frames)
{
    const struct subbuffer_layout *layout = &load->dat.layout;
    struct buffer rings[STREAMS] = {};
    uint64_t used_ns[STREAMS] = {};
    char name[16];

    for (; shift->events < events; shift->next_page++) {
        const struct page *page = &load->pages.items[shift->next_page % load->pages.count];
        size_t cpu = shift->next_page % STREAMS;
        uint8_t *copy = memcpy(buffer_extend(&rings[cpu], layout->size), page->bytes, layout->size);

        store_uint(copy, now_ts - TICK_MS * NS_PER_MS + used_ns[cpu], 8, layout->order);
        used_ns[cpu] += page->length_ns + 1;
        shift->events += page->events;
    }
    for (int cpu = 0; cpu < STREAMS; cpu++) {
        snprintf(name, sizeof name, "cpu%d", cpu);
        encode(load, name, CONTENT_FTRACE_RING, &shift->positions[cpu], buffer_span(&rings[cpu]),
               frames);
        buffer_free(&rings[cpu]);
    }
    frame_encode(&(struct frame){FRAME_WATERMARK, .time = now_ts - WATERMARK_LAG_MS * NS_PER_MS},
                 span_of("", 0), nullptr, frames);
}

static void send_frames(struct uplink *uplink, struct buffer *frames, size_t backlog_bytes)
{
    struct frame frame;
    struct error err;

    for (size_t at = 0;
         frame_decode_header(span_of(frames->bytes + at, frames->size - at), &frame, &err) > 0;
         at += frame_size(&frame))
        frame_readdress(&frame, frames->bytes + at, uplink_trace(uplink));
    uplink_send(uplink, buffer_span(frames));
    check(uplink_drain(uplink, backlog_bytes, &err) == 0, &err);
}

static void enlist(struct member *member)
{
    const struct load *load = member->load;
    struct api_request request = api_request("POST", "/v1/fleet/agents");
    json_t *body =
        json_pack("{so}", "name", json_sprintf("%s-%td", load->name, member - load->members));
    json_t *description = json_pack("{ss sI}", "name", load->name, "wall_offset_ns",
                                    (json_int_t)load->wall_offset_ns);
    struct buffer start = {};
    struct error err;

    member->api.remote = load->remote;
    member->api.curl = remote_handle(&load->remote);
    curl_easy_setopt(member->api.curl, CURLOPT_NOSIGNAL, 1L);
    request.body = body;
    json_t *answer = api_call(&member->api, request, &err);

    check(answer, &err);
    member->api.remote.authorization =
        string_format("Authorization: Bearer %s", json_string_at(answer, "token"));
    check((member->uplink = uplink_open_live(&member->api.remote, description, &err)), &err);
    put_span(&start, buffer_span(&load->start));
    send_frames(member->uplink, &start, 0);
    buffer_free(&start);
    json_decref(description);
    json_decref(answer);
    json_decref(body);
}

/* The main thread has the uplink once the member has enlisted. This one sends its heartbeats. */
static void *run_member(void *context)
{
    struct member *member = context;
    json_t *body = json_pack("{s{s{}} si}", "health", "labels", "wait_ms", HEARTBEAT_MS);
    struct error err;

    enlist(member);
    sem_post(&member->load->turns);
    for (json_t *answer = body; answer; json_decref(answer)) {
        struct api_request request = api_request("POST", "/v1/fleet/heartbeat");

        request.body = body;
        answer = api_call(&member->api, request, &err);
    }
    check(false, &err);
    return nullptr;
}

static void enlist_all(struct load *load)
{
    pthread_t thread;

    sem_init(&load->turns, 0, ENLISTING_AT_ONCE);
    for (int64_t number = 0; number < load->agents; number++) {
        sem_wait(&load->turns);
        load->members[number].load = load;
        check(pthread_create(&thread, nullptr, run_member, &load->members[number]) == 0,
              &(struct error){E_LIMIT, "too many threads"});
    }
    for (int i = 0; i < ENLISTING_AT_ONCE; i++)
        sem_wait(&load->turns);
}

/* A live fleet keeps to the clock. A backlog ends at the present, and goes as fast as it can. */
static uint64_t replay(struct load *load)
{
    int64_t start_ns =
        clock_now_ns(CLOCK_REALTIME) - (load->is_live ? 0 : load->seconds * NS_PER_S);
    int64_t ticks = load->seconds * 1000 / TICK_MS;
    uint64_t events = 0;

    for (int64_t step = SHIFTS; step < (ticks + 1) * SHIFTS; step++) {
        int64_t tick = step / SHIFTS, due_ns = start_ns + step * TICK_MS * NS_PER_MS / SHIFTS;
        struct shift *shift = &load->shifts[step % SHIFTS];

        clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME,
                        &(struct timespec){due_ns / NS_PER_S, due_ns % NS_PER_S}, nullptr);
        encode_tick(load, shift, due_ns - load->wall_offset_ns,
                    tick * TICK_MS * load->events_per_s / 1000, &shift->unsent);
        if (!load->is_live && tick % BACKLOG_TICKS && tick < ticks)
            continue;
        for (int64_t number = step % SHIFTS; number < load->agents; number += SHIFTS)
            send_frames(load->members[number].uplink, &shift->unsent,
                        load->is_live ? SIZE_MAX : WINDOW_BYTES);
        shift->unsent.size = 0;
    }
    for (int64_t number = 0; number < load->agents; number++)
        events += load->shifts[number % SHIFTS].events;
    return events;
}

static void close_traces(const struct load *load)
{
    struct error err;

    for (int64_t number = 0; number < load->agents; number++) {
        uplink_end(load->members[number].uplink);
        check(uplink_drain(load->members[number].uplink, SIZE_MAX, &err) == 0, &err);
    }
    for (int64_t number = 0; number < load->agents; number++)
        check(uplink_drain(load->members[number].uplink, 0, &err) == 0, &err);
}

int main(int argc, char **argv)
{
    static struct load load;
    struct rlimit files;
    struct error err;

    check(argc == 7 && parse_integer(argv[3], &load.agents) &&
              parse_integer(argv[4], &load.events_per_s) && parse_integer(argv[5], &load.seconds),
          &(struct error){E_INVALID,
                          "usage: fleet_load FILE NAME AGENTS EVENTS_PER_S SECONDS live|backlog"});
    check(remote_find(&load.remote, &(struct arguments){}, &err) == 0, &err);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    load.is_live = strcmp(argv[6], "live") == 0;
    load.wall_offset_ns = clock_now_ns(CLOCK_REALTIME) - UPTIME_S * NS_PER_S;
    load.compressor = allocated(ZSTD_createCCtx());
    load.members = allocate(load.agents, sizeof *load.members);
    read_capture(&load, argv[1]);
    for (size_t i = 0; i < SHIFTS; i++)
        load.shifts[i].next_page = i * load.pages.count / SHIFTS;
    load.name = argv[2];
    encode_start(&load, &load.start);
    enlist_all(&load);
    printf("started %" PRId64, load.wall_offset_ns);
    for (int64_t number = 0; number < load.agents; number++)
        printf(" " TRACE_ID_FORMAT, uplink_trace(load.members[number].uplink));
    putchar('\n');
    fflush(stdout);
    uint64_t events = replay(&load);

    close_traces(&load);
    printf("%" PRIu64 "\n", events);
    fflush(stdout);
    _exit(EXIT_SUCCESS); /* the heartbeats' threads are still in libcurl */
}
