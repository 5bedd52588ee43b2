/* The job that turns the body of an HTTP upload into frames. */
#include "pack/packer.h"
#include "server/jobs/worker.h"

struct body {
    struct worker *worker;
    struct reader piece;
};

static ssize_t read_body(void *context, void *bytes, size_t size, struct error *err)
{
    struct body *body = context;

    if (!body->piece.left)
        body->piece = reader_over(worker_receive(body->worker, MESSAGE_INPUT), ORDER_UNKNOWN);
    struct span taken = read_span(&body->piece, MIN(size, body->piece.left));

    memcpy(bytes, taken.bytes, taken.size);
    return (ssize_t)taken.size;
}

int run_pack_job(struct worker *worker, json_t *request, json_t *result, struct error *err)
{
    struct body body = {worker};
    struct packer *packer = packer_new(read_body, &body);
    struct buffer close = {};
    struct span frame;
    int more;

    packer_aim(packer, json_integer_at(request, "trace"), 0);
    while ((more = packer_next(packer, &frame, err)) > 0) {
        worker_send(MESSAGE_OUTPUT, frame);
        worker_allow_time(0);
    }
    if (!more) {
        packer_put_close(packer, json_string_at(request, "name"), &close);
        worker_send(MESSAGE_OUTPUT, buffer_span(&close));
    }
    buffer_free(&close);
    packer_free(packer);
    return more;
}
