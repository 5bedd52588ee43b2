/* An ftrace capture as the lines that `trace-cmd report -t -N` prints. */
#include "formats/ftrace/ftrace.h"
#include "formats/ftrace/print.h"
#include "formats/ftrace/recording.h"

#include <inttypes.h>

static void put_number(struct buffer *out, const char *flag, int width, uint64_t value)
{
    struct conversion conversion = {
        .letter = 'd', .flags = {*flag}, .width = width, .precision = AMOUNT_NONE, .size = 8};

    conversion_print_value(&conversion, value, nullptr, out);
}

static void put_padding(struct buffer *out, size_t used, size_t width)
{
    put_repeated(out, ' ', used < width ? width - used : 0);
}

static void put_heading(const struct record *record, struct buffer *out)
{
    const struct dat_ring *place = &record->ring->place;
    struct span name = record->task_name ? text_span(record->task_name) : span_of_string("<...>");

    if (*place->instance) {
        put_string(out, place->instance);
        put_string(out, ": ");
    }
    put_padding(out, name.size, 16);
    put_span(out, name);
    put_byte(out, '-');
    put_number(out, "-", 5, record->tid);
    put_string(out, " [");
    if (place->cpu == CPU_UNKNOWN)
        put_string(out, "???");
    else
        put_number(out, "0", 3, place->cpu);
    put_string(out, "] ");
    put_number(out, "", 5, (uint64_t)record->ts / NS_PER_S);
    put_byte(out, '.');
    put_number(out, "0", 9, (uint64_t)record->ts % NS_PER_S);
    put_string(out, ": ");
    put_string(out, record->type->name);
    put_string(out, ": ");
    put_padding(out, strlen(record->type->name), 20);
}

static void put_loss_mark(struct ring *ring, struct buffer *out)
{
    put_format(out, "CPU:%d [", ring->place.cpu);
    if (ring->lost_count)
        put_format(out, "%" PRIu64 " ", ring->lost_count);
    put_string(out, "EVENTS DROPPED]\n");
    ring->follows_loss = false;
}

/*
 * Only a stack spans lines. A newline anywhere else is shown, so that no text can pose as an event.
 */
static void put_lines(struct span text, bool is_stack, struct buffer *out)
{
    text.size -= text.size && text.bytes[text.size - 1] == '\n';
    for (struct reader r = reader_over(text, ORDER_UNKNOWN); r.left;) {
        put_printable(out, is_stack ? read_line(&r) : read_span(&r, r.left));
        put_byte(out, '\n');
    }
}

int ftrace_export_text(const struct capture *capture, struct output *output, struct error *err)
{
    struct recording recording;
    struct record record;
    struct buffer line = {};
    int status = recording_open(&recording, capture, nullptr, err);

    if (!status)
        put_format(&output->buffer, "cpus=%u\n", recording.dat.cpu_count);
    while (!status && (status = recording_next(&recording, &record, err)) > 0) {
        if (record.ring->follows_loss)
            put_loss_mark(record.ring, &output->buffer);
        line.size = 0;
        put_heading(&record, &line);
        print_event(&recording.kernel, record.type, record.payload, &line);
        put_lines(buffer_span(&line), record.type->role == ROLE_STACK, &output->buffer);
        status = output_flush_if_full(output, err);
    }
    buffer_free(&line);
    recording_close(&recording);
    return status;
}
