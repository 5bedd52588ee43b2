/* HTTP uploads. A worker cuts the body into frames, which then go the way of any sender's. */
#include "server/api/routes.h"

#include "base/log.h"
#include "proto/description.h"
#include "server/ingest/downlink.h"
#include "server/ingest/ingest.h"
#include "server/jobs/pool.h"

struct upload {
    struct request *request;
    struct sender *sender;
    struct job *job;
    bool is_closed, is_durable;
};

static void on_commit(void *context, uint64_t durable_count)
{
    struct upload *upload = context;
    struct error err;

    if (upload->job)
        job_hold(upload->job, sender_must_wait(upload->sender));
    if (upload->is_closed && !upload->is_durable && durable_count == sender_count(upload->sender) &&
        !exchange_has_ended(upload->request->exchange)) {
        upload->is_durable = true;
        if (admit_to_trace(upload->request, &err))
            exchange_fail(upload->request->exchange, &err);
    }
}

static void on_failure(void *context, const struct error *err)
{
    struct upload *upload = context;

    if (!upload->is_durable)
        exchange_fail(upload->request->exchange, err);
}

static void accept_frame(struct upload *upload, struct span bytes)
{
    struct frame frame;
    struct error err = {E_INTERNAL, "a worker sent part of a frame"};

    if (frame_decode_header(bytes, &frame, &err) <= 0 || frame_size(&frame) != bytes.size ||
        sender_accept(upload->sender, &frame, bytes, &err))
        on_failure(upload, &err);
    else
        upload->is_closed = frame.kind == FRAME_CLOSE;
}

static void on_frame(void *context, enum message_kind kind, struct span bytes)
{
    struct upload *upload = context;

    accept_frame(upload, bytes);
    job_hold(upload->job, sender_must_wait(upload->sender));
}

static void on_input_drained(void *context)
{
    exchange_hold_body(((struct upload *)context)->request->exchange, false);
}

static void on_packed(void *context, json_t *result, const struct error *err)
{
    struct upload *upload = context;

    upload->job = nullptr;
    if (err)
        on_failure(upload, err);
}

static json_t *describe(const struct request *request, struct error *err)
{
    const char *content_type = json_string_at(request->exchange->headers, "content-type");
    const char *name = json_string_at(request->parameters, "name");

    if (content_type && strncasecmp(content_type, "multipart/", strlen("multipart/")) == 0) {
        error_set(err, E_MEDIA_TYPE,
                  "send the capture itself as the body, not a form: curl -T FILE, not curl -F");
        return nullptr;
    }
    name = name ? name : request->name ? request->name : "capture";
    json_t *description = json_pack("{so sO* sO*}", "name", json_text(span_of_string(name)), "host",
                                    json_object_get(request->parameters, "host"), "labels",
                                    json_object_get(request->parameters, "label"));

    if (description_check(description, err)) {
        json_decref(description);
        return nullptr;
    }
    json_object_set_new(description, "unlisted", json_true());
    return description;
}

int start_upload(struct request *request, struct error *err)
{
    static const struct sender_handler sender_handler = {on_commit, on_failure};
    static const struct job_handler job_handler = {on_frame, on_input_drained, on_packed};
    json_t *description = describe(request, err);

    if (!description)
        return -1;
    struct upload *upload = request->upload = allocate(1, sizeof *upload);

    upload->request = request;
    upload->sender = sender_new(request->server->ingest, &request->caller, &sender_handler, upload);
    json_decref(sender_open(upload->sender, &request->trace, description, err));
    json_decref(description);
    if (!request->trace)
        return -1;
    upload->job =
        job_start(request->server->pool, JOB_UPLOAD,
                  json_pack("{ss ss* sI sI}", "job", "pack", "name",
                            json_string_at(request->parameters, "name"), "token",
                            (json_int_t)request->caller.token, "trace", (json_int_t)request->trace),
                  &job_handler, upload);
    return 0;
}

void upload_on_body(struct upload *upload, struct span piece)
{
    if (upload->job && piece.size && !job_send_input(upload->job, piece))
        exchange_hold_body(upload->request->exchange, true);
}

void upload_on_complete(struct upload *upload)
{
    if (upload->job)
        job_send_input(upload->job, span_of("", 0));
}

void upload_free(struct upload *upload)
{
    struct error err;

    if (!upload)
        return;
    struct request *request = upload->request;

    job_cancel(upload->job);
    sender_free(upload->sender);
    if (!upload->is_durable && request->trace &&
        ingest_delete_traces(request->server->ingest, &request->trace, 1, &err))
        log_error("discarding an incomplete upload", &err);
    free(upload);
}

int accept_frames(struct request *request, struct error *err)
{
    const char *protocol = json_string_at(request->exchange->headers, "upgrade");

    if (!protocol || strcmp(protocol, FRAME_UPGRADE) != 0)
        return fail(err, E_INVALID, "this route needs the header \"Upgrade: " FRAME_UPGRADE "\"");
    downlink_open(request->server, &request->caller,
                  exchange_upgrade(request->exchange, FRAME_UPGRADE));
    return 0;
}
