/* JSON: jansson for documents, and the pieces of a writer for rows, where jansson is too slow. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"

/* A string value from any bytes, repaired as put_utf8() does. */
json_t *json_text(struct span);

/* Nanoseconds since 1970 as a string in RFC 3339. */
json_t *json_time(int64_t ns);

/* A member's value, or NULL (0) where it is missing or of another type. */
const char *json_string_at(const json_t *object, const char *key);
int64_t json_integer_at(const json_t *object, const char *key);

/* Parses an object. `what` names it in the error. The caller owns the result. */
json_t *json_parse_object(struct span, const char *what, struct error *);

/* Fails, naming the keys that exist, if the object has a key outside the space-separated list. */
int json_check_keys(json_t *object, const char *known, const char *what, struct error *);

/* {"code": ..., "message": ...} and back; the latter returns -1. */
json_t *json_from_error(const struct error *);
int json_to_error(const json_t *, struct error *);

/* Appends a document, compactly. With `quote_integers`, they are written as strings. */
void put_json(struct buffer *, const json_t *, bool quote_integers);

/* Appends valid UTF-8 as a quoted string. */
void put_json_string(struct buffer *, struct span);

/* JSON has no "NaN", "Infinity" or "-Infinity", so those are strings. */
void put_json_real(struct buffer *, double);
