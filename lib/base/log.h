/* The log: one line on standard error for each thing that an operator should know. */
#pragma once

#include <stdarg.h>

#include "base/json.h"

/* From now on each line is a JSON object with "time", "level", "message" and perhaps more. */
void log_as_json();

/* The heading and the message, with any control characters in that spelled out. */
void log_line(const char *heading, const char *format, va_list);

/* Logs a message with an object of details, which it takes. */
void log_event(const char *message, json_t *details);

PRINTF_LIKE(1) void log_info(const char *format, ...);

/* Logs "what: the error's message", unless that repeats the last error of ten seconds. */
void log_error(const char *what, const struct error *);
