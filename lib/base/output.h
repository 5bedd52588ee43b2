/* Output of any length: producers append to a buffer that is drained as it fills. */
#pragma once

#include "base/buffer.h"

struct output {
    struct buffer buffer;
    int (*drain)(struct output *, struct error *); /* passes the buffer's content on */
};

static inline int output_flush(struct output *output, struct error *err)
{
    int status = output->drain(output, err);

    output->buffer.size = 0;
    return status;
}

/* Call this between records. */
static inline int output_flush_if_full(struct output *output, struct error *err)
{
    return output->buffer.size < 192 * KIB ? 0 : output_flush(output, err);
}
