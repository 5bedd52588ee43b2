#include "client/sources/anchor.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/sources/boot.h"
#include "client/sources/instance.h"
#include "formats/ftrace/ftrace.h"
#include "formats/perf/perf.h"

/* Clocks that nothing steers drift from the wall clock, so an old capture gets no anchor. */
static constexpr int64_t OLDEST_NS = 3600 * NS_PER_S;

static void add_posix_clocks(json_t *offsets)
{
    static const struct {
        const char *name;
        clockid_t id;
    } clocks[] = {{"mono", CLOCK_MONOTONIC},
                  {"mono_raw", CLOCK_MONOTONIC_RAW},
                  {"boot", CLOCK_BOOTTIME},
                  {"tai", CLOCK_TAI}};

    for (size_t i = 0; i < COUNT_OF(clocks); i++)
        json_object_set_new(
            offsets, clocks[i].name,
            json_integer(clock_now_ns(CLOCK_REALTIME) - clock_now_ns(clocks[i].id)));
}

/* ftrace's default, which can be read where the top instance is on it. This changes nothing. */
static void add_ftrace_clock(json_t *offsets)
{
    const struct instance top = {.path = "/sys/kernel/tracing"};
    struct buffer clocks = {};
    struct error unreadable;
    int64_t offset;

    if (!instance_read(&top, "trace_clock", &clocks, &unreadable) &&
        strstr(buffer_string(&clocks), "[local]") &&
        !instance_wall_offset(&top, &offset, &unreadable))
        json_object_set_new(offsets, "local", json_integer(offset));
    buffer_free(&clocks);
}

/* perf's default shows only in records. Naming this thread makes one, which ends with it. */
static void add_perf_clock(json_t *offsets)
{
    struct perf_event_attr attr = {
        PERF_TYPE_SOFTWARE,     sizeof attr,  PERF_COUNT_SW_DUMMY,  .sample_type = PERF_SAMPLE_TIME,
        .exclude_kernel = true, .comm = true, .sample_id_all = true};
    size_t page_size = sysconf(_SC_PAGESIZE);
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    const struct perf_event_mmap_page *ring =
        mmap(nullptr, 2 * page_size, PROT_READ, MAP_SHARED, fd, 0);
    char name[16];

    if (ring != MAP_FAILED && !prctl(PR_GET_NAME, name) && !prctl(PR_SET_NAME, name)) {
        int64_t now = clock_now_ns(CLOCK_REALTIME);
        uint64_t end = ring->data_head;

        if (end >= 8 && end <= page_size)
            json_object_set_new(
                offsets, "perf",
                json_integer(now - (int64_t)load_uint((const uint8_t *)ring + page_size + end - 8,
                                                      8, ORDER_NATIVE)));
    }
    if (ring != MAP_FAILED)
        munmap((void *)ring, 2 * page_size);
    if (fd >= 0)
        close(fd);
}

void anchor_describe(json_t *description, const struct format *format, int64_t written_ns)
{
    int64_t age_ns = clock_now_ns(CLOCK_REALTIME) - written_ns;
    struct utsname own;

    if ((format != &ftrace_format && format != &perf_format) ||
        age_ns > MIN(OLDEST_NS, clock_now_ns(CLOCK_BOOTTIME)) || uname(&own))
        return;
    json_t *offsets = json_object();

    add_posix_clocks(offsets);
    (format == &perf_format ? add_perf_clock : add_ftrace_clock)(offsets);
    json_t *anchor = json_pack("{so so sI so}", "hostname", json_text(span_of_string(own.nodename)),
                               "kernel", json_text(span_of_string(own.release)), "written_ns",
                               (json_int_t)written_ns, "wall_offsets_ns", offsets);

    describe_boot(anchor);
    json_object_set_new(description, "anchor", anchor);
}
