/* The messages between the front process and a worker, which are the same program. */
#pragma once

#include <stdint.h>

enum message_kind {
    /* To the worker. */
    MESSAGE_JOB,   /* JSON: {"job": NAME, ...} */
    MESSAGE_INPUT, /* a piece of an upload; an empty one is the end */
    /* From the worker. */
    MESSAGE_HEAD,   /* JSON: {"status", "content_type", "headers"} */
    MESSAGE_OUTPUT, /* a piece of the response's body, or one frame of an upload */
    MESSAGE_RESULT, /* JSON, with "error" if the job failed; it is the job's last */
};

enum { MESSAGE_MAX_BYTES = 256 << 20 };

struct message_header {
    uint32_t kind, size;
};
