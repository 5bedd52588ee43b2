/* CTF 1.8's metadata language, translated to the fragments of CTF 2. */
#pragma once

#include "base/json.h"

/*
 * Returns an array of fragments, or NULL. What CTF 2 would state, and TSDL leaves to be worked out,
 * is marked: the trace class has "tsdl" and the "byte-order" of fields that have none; a location
 * with no origin has "search"; an option without ranges goes by its name; and an integer may name
 * its "clock".
 */
json_t *tsdl_translate(struct span text, struct error *);
