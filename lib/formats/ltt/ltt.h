/* The format of LTTng 0.x, versions 2.3 to 2.6. Its payloads are read as CTF's are. */
#pragma once

#include "formats/format.h"

extern const struct format ltt_format;

/* Whether a file that starts with these bytes is one of a trace's channels. */
bool is_ltt_channel(struct span start);
