/* The SQL that makes views of an answer of /v1/tables. */
#pragma once

#include "client/views/dialect.h"

/* `root` is where the engine finds the files. Warns of columns that it has to leave out. */
void put_views(struct buffer *, const struct dialect *, const char *root, json_t *tables);
