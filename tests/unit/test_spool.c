#include "client/uplink/spool.h"

#include <glob.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/frame.h"

#include "testing.h"

/* With this cap, each frame of PAYLOAD_BYTES fills a segment. */
enum { CAP_BYTES = 32 << 10, PAYLOAD_BYTES = 1000, TRACE = 7 };

struct fixture {
    char directory[32];
    struct spool *spool;
    struct spool_log *log;
    struct error err;
};

static int set_up(void **state)
{
    struct fixture *f = *state = allocate(1, sizeof *f);
    json_t *description = json_pack("{ss}", "name", "n");

    snprintf(f->directory, sizeof f->directory, "/tmp/tracewell-spool-XXXXXX");
    f->spool = spool_open(mkdtemp(f->directory), CAP_BYTES, &f->err);
    f->log = spool_log_create(f->spool, "a", description, &f->err);
    json_decref(description);
    return !f->log;
}

static int tear_down(void **state)
{
    struct fixture *f = *state;

    spool_log_delete(f->log);
    assert_int_equal(spool_size(f->spool), 0);
    spool_close(f->spool);
    assert_int_equal(rmdir(f->directory), 0);
    free(f);
    return 0;
}

static void append(struct fixture *f, uint64_t first, uint64_t count, size_t payload_bytes)
{
    static const uint8_t payload[PAYLOAD_BYTES];

    for (uint64_t number = first; number < first + count; number++) {
        json_t *checkpoint = json_pack("{sI}", "last", (json_int_t)number);
        struct buffer frame = {};

        frame_encode(&(struct frame){FRAME_DATA, .position = number},
                     span_of(payload, payload_bytes), nullptr, &frame);
        assert_int_equal(spool_log_append(f->log, buffer_span(&frame), checkpoint, &f->err), 0);
        buffer_free(&frame);
        json_decref(checkpoint);
    }
}

static void assert_holds(struct fixture *f, uint64_t first, uint64_t count)
{
    struct buffer frames = {};
    struct frame frame;
    uint64_t next = first;

    while (spool_log_unread(f->log))
        assert_int_equal(spool_log_read(f->log, TRACE, &frames, &f->err), 0);
    for (size_t at = 0; at < frames.size; at += frame_size(&frame)) {
        assert_int_equal(
            frame_decode_header(span_of(frames.bytes + at, frames.size - at), &frame, &f->err), 1);
        assert_int_equal(frame.trace, TRACE);
        assert_int_equal(frame.position, next++);
    }
    assert_int_equal(next, first + count);
    buffer_free(&frames);
}

/* As a new process would. Returns the number in the checkpoint. */
static int64_t restart(struct fixture *f)
{
    spool_log_close(f->log);
    spool_close(f->spool);
    f->spool = spool_open(f->directory, CAP_BYTES, &f->err);
    assert_non_null(f->log = spool_log_recover(f->spool, "a", &f->err));
    return json_integer_at(spool_log_checkpoint(f->log), "last");
}

static void cut_segment(const struct fixture *f, size_t index, off_t bytes)
{
    char *pattern = string_format("%s/a.spool/0*", f->directory);
    struct stat status;
    glob_t found;

    assert_int_equal(glob(pattern, 0, nullptr, &found), 0);
    assert_int_equal(stat(found.gl_pathv[index], &status), 0);
    assert_int_equal(truncate(found.gl_pathv[index], status.st_size - bytes), 0);
    globfree(&found);
    free(pattern);
}

static void room_comes_back_only_for_frames_that_were_released(void **state)
{
    struct fixture *f = *state;

    append(f, 0, 40, PAYLOAD_BYTES);
    assert_holds(f, 0, 40);
    assert_true(spool_is_full(f->spool));
    spool_log_release(f->log, 30);
    assert_false(spool_is_full(f->spool));
    assert_int_equal(restart(f), 39);
    assert_holds(f, 30, 10);
    spool_log_release(f->log, 10);
    assert_int_equal(restart(f), 39);
    assert_holds(f, 0, 0);
}

static void frame_without_its_checkpoint_is_dropped(void **state)
{
    struct fixture *f = *state;

    append(f, 0, 3, 1);
    cut_segment(f, 0, 1);
    assert_int_equal(restart(f), 1);
    append(f, 2, 2, 1);
    assert_holds(f, 0, 4);
}

static void nothing_after_a_hole_is_sent(void **state)
{
    struct fixture *f = *state;

    append(f, 0, 6, PAYLOAD_BYTES);
    cut_segment(f, 3, PAYLOAD_BYTES);
    assert_int_equal(restart(f), 2);
    assert_holds(f, 0, 3);
}

static void log_that_is_in_use_is_not_taken(void **state)
{
    struct fixture *f = *state;

    append(f, 0, 1, 1);
    assert_null(spool_log_recover(f->spool, "a", &f->err));
    assert_null(spool_open(f->directory, CAP_BYTES, &f->err));
    assert_holds(f, 0, 1);
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(room_comes_back_only_for_frames_that_were_released, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(frame_without_its_checkpoint_is_dropped, set_up, tear_down),
        cmocka_unit_test_setup_teardown(nothing_after_a_hole_is_sent, set_up, tear_down),
        cmocka_unit_test_setup_teardown(log_that_is_in_use_is_not_taken, set_up, tear_down),
    };

    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
