/* Settings as people type them: files of NAME = VALUE lines, and sizes. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* `section` is "" before the first heading. */
typedef int config_line_fn(void *context, const char *section, const char *key, const char *value,
                           struct error *);

/* An error names the file, the line and the key. */
int config_read(const char *path, config_line_fn *, void *context, struct error *);

/* Unquotes a line's value, and makes a path relative to the file. The caller frees it. */
char *config_resolve(const char *file, const char *value, bool is_path);

/* Such as 200M or 1.5TiB, or 10MB in powers of 1000. It needs a unit: "500" may have meant 500G. */
bool parse_byte_size(const char *, int64_t *bytes);
