/* Names in SQL for what captures name as they please. Engines ignore the case of letters. */
#pragma once

#include "base/json.h"

/*
 * Makes a name of lower-case letters, digits and underscores that is not a key of `taken`, and adds
 * it there. The caller owns the result.
 */
json_t *name_claim(json_t *taken, const char *wanted);

/* {PATH: NAME} for the keys of `columns`, as `tracewell sql` has them. The caller owns it. */
json_t *names_of_columns(json_t *columns);

/* Whether both engines can be asked for this one of a schema's columns, and get no other. */
bool path_is_nameable(const char *path, json_t *columns);
