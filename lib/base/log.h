/* The log: one line on standard error for each thing that an operator should know. */
#pragma once

#include <stdarg.h>

#include "base/error.h"

/* The heading and the message, with any control characters in that spelled out. */
void log_line(const char *heading, const char *format, va_list);

void log_info(const char *format, ...) PRINTF_LIKE(1);

/* Logs "what: the error's message". */
void log_error(const char *what, const struct error *);
