/* The job that turns the body of an HTTP upload into frames. */
#include "pack/packer.h"
#include "server/jobs/worker.h"

struct body {
    struct worker *worker;
    bool has_ended;
};

static int read_body(void *context, struct span *piece, struct error *err)
{
    struct body *body = context;

    *piece = body->has_ended ? span_of("", 0) : worker_receive(body->worker, MESSAGE_INPUT);
    body->has_ended = !piece->size;
    return 0;
}

int run_pack_job(struct worker *worker, json_t *request, json_t *result, struct error *err)
{
    struct body body = {worker};
    struct packer *packer = packer_new(read_body, &body, err);
    struct span frame;
    int more;

    if (!packer)
        return -1;
    packer_aim(packer, json_integer_at(request, "trace"), 0);
    while ((more = packer_next(packer, &frame, err)) > 0) {
        worker_send(MESSAGE_OUTPUT, frame);
        worker_allow_time(0);
    }
    while (!more && !body.has_ended) /* padding after a compressed stream */
        read_body(&body, &frame, err);
    packer_free(packer);
    return more;
}
