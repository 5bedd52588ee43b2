#include "formats/notes.h"

#include "table/loss.h"

enum { NOTE_MAX_BYTES = 4096 };

/* summary["notes"] keeps how far they have been read, and the latest of each that is not a loss. */
static int take_note(struct span line, json_t *summary, struct error *err)
{
    json_t *note = json_parse_object(line, "a note", err), *loss = json_object_get(note, "loss");
    int status = note ? json_check_keys(note, "loss clock counts_overruns", "note", err) : -1;

    if (!status && !loss)
        json_object_update(json_object_get(summary, "notes"), note);
    else if (!status && !loss_add_entry(json_object_get(summary, "loss"), loss))
        status = fail(err, E_BAD_CAPTURE, "a note of loss has no known cause");
    json_decref(note);
    if (status)
        err->code = E_BAD_CAPTURE;
    return status;
}

static int read_notes(struct window *window, uint64_t *position, json_t *summary, struct error *err)
{
    for (struct span text; !window_read(window, *position, NOTE_MAX_BYTES, &text, err);) {
        const uint8_t *end = text.size ? memchr(text.bytes, '\n', text.size) : nullptr;

        if (!end)
            return text.size < NOTE_MAX_BYTES
                       ? 0
                       : fail(err, E_BAD_CAPTURE, "a note is limited to %d bytes", NOTE_MAX_BYTES);
        if (take_note(span_of(text.bytes, end - text.bytes), summary, err))
            return -1;
        *position += end + 1 - text.bytes;
    }
    if (err->code != E_DAMAGED)
        return -1;
    loss_add(json_object_get(summary, "loss"),
             (struct loss){LOSS_DAMAGED_STORAGE, window->stream->label.name, TIME_UNKNOWN,
                           TIME_UNKNOWN, 0, "the sender's reports of loss cannot be read"});
    *position = window->stream->size;
    return 0;
}

static int catch_up(const struct stream *stream, json_t *summary, struct error *err)
{
    struct window window = {stream};

    if (!json_object_get(summary, "notes"))
        json_object_set_new(summary, "notes", json_object());
    json_t *notes = json_object_get(summary, "notes");
    uint64_t position = json_integer_at(notes, "position");
    int status = read_notes(&window, &position, summary, err);

    json_object_set_new(notes, "position", json_integer((json_int_t)position));
    buffer_free(&window.loaded);
    return status;
}

int decode_with_notes(const struct format *format, const struct capture *capture, json_t *summary,
                      struct table_writer *writer, struct error *err)
{
    const struct stream *stream = capture_find(capture, CONTENT_NOTES);
    json_int_t offset, error;

    if (stream && catch_up(stream, summary, err))
        return -1;
    if (capture->share) /* the first share reports the noted loss */
        json_array_clear(json_object_get(summary, "loss"));
    if (format->decode(capture, summary, writer, err))
        return -1;
    if (json_unpack(json_object_get(summary, "notes"), "{s{sI sI}}", "clock", "wall_offset_ns",
                    &offset, "error_ns", &error) == 0)
        json_object_update_new(
            summary, json_pack("{sI sI}", "wall_offset_ns", offset, "clock_error_ns", error));
    return 0;
}

bool notes_count_overruns(const json_t *summary)
{
    return json_is_true(json_object_get(json_object_get(summary, "notes"), "counts_overruns"));
}
