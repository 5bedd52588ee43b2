/* A marker's printf-like format, as a field class of CTF 2. */
#pragma once

#include "base/json.h"

/* In bytes. The alignment is 0 if nothing is padded. */
struct marker_sizes {
    uint8_t of_int, of_long, of_pointer, of_size, alignment;
};

json_t *marker_field_class(const char *format, struct marker_sizes);
