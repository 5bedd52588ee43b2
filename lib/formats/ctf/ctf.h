/* CTF 1.8 and 2: any number of traces, in the directories of one archive. */
#pragma once

#include "formats/format.h"

extern const struct format ctf_format;
