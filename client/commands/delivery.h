/* Telling what became of a trace that a command has sent. */
#pragma once

#include "client/remote/api.h"

/* Prints its object, or a line that ends with its page's URL. Fails if the trace did. */
int print_delivery(const struct api *, const json_t *trace, struct error *);
