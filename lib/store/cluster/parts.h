/* What the files of this folder share. */
#pragma once

#include "store/catalog_parts.h"
#include "store/cluster/cluster.h"

#define QUOTED(text) #text
#define TEXT_OF(macro) QUOTED(macro)

/* An argument that is a JSON array of integers, as an array. */
#define INTEGERS(argument) "translate(" argument ", '[]', '{}')::bigint[]"

/* The server that wrote a segment. */
#define WRITER_OF(segment) "(" segment " >> " TEXT_OF(SERIAL_BITS) ")"

/* Writers that share a turn call this before they change traces' rows, so that none deadlock. */
void catalog_lock_traces(struct catalog *, const json_t *ids);
