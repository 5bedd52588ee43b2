/* The log: one line on standard error for each thing that an operator should know. */
#pragma once

#include "base/error.h"

void log_info(const char *format, ...) PRINTF_LIKE(1);

/* Logs "what: the error's message". */
void log_error(const char *what, const struct error *);
