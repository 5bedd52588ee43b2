/* ftrace: trace.dat files, and live ring buffers behind a trace.dat header. */
#pragma once

#include "formats/format.h"

extern const struct format ftrace_format;

int ftrace_export_text(const struct capture *, struct output *, struct error *);
int ftrace_export_file(const struct capture *, struct output *, struct error *);
