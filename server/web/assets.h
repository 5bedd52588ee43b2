/* The page's files, as embed.cmake builds them into the server. */
#pragma once

#include <stddef.h>

struct asset {
    const char *name, *media_type;
    const unsigned char *bytes;
    size_t size;
};

/* The last has no name. */
extern const struct asset assets[];
