/* How far a measure has moved between two sets of runs, and how sure that is. */
#pragma once

#include "base/memory.h"

/* One value for each run. */
struct values {
    double *items;
    size_t count, capacity;
};

struct change {
    double base, newer; /* typical values: means, trimmed if both sides have enough runs */
    double amount;      /* newer - base, or if relative newer / base - 1 */
    double low, high;   /* bounds on the true amount; infinite where the runs give none */
};

struct change_method {
    bool is_relative;
    bool is_exact; /* a side of one run has no noise */
    double risk;   /* that the true amount lies beyond a bound, for each bound */
};

/*
 * Yuen's test for trimmed means, with Fieller's interval for a ratio. A side of one run is taken to
 * be as noisy as the other. Each side must have a run, and is sorted.
 */
struct change change_between(struct values *base_values, struct values *new_values,
                             struct change_method);

/* The value that Student's t exceeds with this probability, which is at most a half. */
double student_t_beyond(double probability, double degrees);
