/* What decoding an instance's events needs, as the start of a trace.dat file of version 6. */
#pragma once

#include "client/sources/ftrace_setup.h"

int ftrace_header_build(const struct instance *, const struct subbuffer_layout *,
                        const struct event_list *, struct buffer *, struct error *);
