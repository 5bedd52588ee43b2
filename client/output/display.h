/* Output for people. Text from a trace or a server is shown, never sent as terminal codes. */
#pragma once

#include "base/clock.h"
#include "client/cli/command.h"
#include "proto/trace_id.h"

/* Where the web page shows a trace. It takes the server's URL and the trace's id. */
#define TRACE_PAGE_FORMAT "%s/#/traces/" TRACE_ID_FORMAT

/* A line on standard error. */
PRINTF_LIKE(1) void notice(const char *format, ...);

/* Shows the error and returns the exit status for it. */
int report_error(const char *what, const struct error *);

/* Warns of a list of loss entries, if it has any. */
void notice_loss(const json_t *loss);

/* One entry, in a line. */
void put_loss(struct buffer *, const json_t *entry);

/* Strings without their quotes, null as "-", objects as key=value, anything else as JSON. */
void put_plainly(struct buffer *, const json_t *);

/* An integer, even if it was quoted or read as a real. */
int64_t integer_of(const json_t *);

/* Nanoseconds as 1.20 s, 340 ms... */
void put_duration(struct buffer *, int64_t ns);

/* A line of JSON on standard output, minding --int64. */
void print_json(const struct arguments *, const json_t *);
