/* A comparison, for people and for CI systems. */
#pragma once

#include "client/compare/comparison.h"

void print_comparison(const struct comparison *);

/* The caller owns it. */
json_t *comparison_to_json(const struct comparison *);

void put_comparison_markdown(struct buffer *, const struct comparison *);
void put_comparison_junit(struct buffer *, const struct comparison *);

/* The stacks of the mean new run, coloured by how they differ from those of the mean base run. */
void put_comparison_flame(struct buffer *, const struct comparison *);
