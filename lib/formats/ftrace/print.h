/* An event's payload as text, by the print format that the capture has for it. */
#pragma once

#include "formats/ftrace/kernel.h"

/* All of it. A type with no usable print format shows its fields as name=value. */
void print_event(struct kernel *, const struct event_type *, struct span payload, struct buffer *);

/* One piece's conversion, without its literal. */
void print_conversion(struct kernel *, const struct piece *, struct span payload, struct buffer *);

/* The message of a ROLE_BPRINT event. Returns false if its format string was not recorded. */
bool print_bprint_message(struct kernel *, const struct event_type *, struct span payload,
                          struct buffer *);

/* The addresses in a ROLE_STACK event, as bytes of its list field. */
struct span stack_addresses(const struct kernel *, const struct event_type *, struct span payload);
