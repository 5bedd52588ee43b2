/* Following a trace's events across broken connections, so that each comes once. */
#pragma once

#include "client/remote/api.h"

/*
 * Like api_stream() for a request of events, as lines of NDJSON or text, but it passes on only
 * whole lines. It adds follow=1, and --from, --to and --limit from the arguments.
 */
int api_follow(struct api *, struct api_request, api_receive_fn *, void *context, struct error *);
