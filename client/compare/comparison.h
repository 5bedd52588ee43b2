/* What a comparison of two sets of runs finds. docs/ci.md describes it. */
#pragma once

#include "client/compare/check.h"
#include "client/compare/measure.h"

/* The greatest of the checks' is the gate's. */
enum verdict { VERDICT_NONE, VERDICT_PASS, VERDICT_INCONCLUSIVE, VERDICT_FAIL };

/* That a true change lies beyond one of its bounds. */
constexpr double BOUND_RISK = 0.05;

/* A check's outcome, or a difference. Its texts are its own. */
struct finding {
    char *name;
    const char *type; /* of the measure's column; the runs' */
    size_t run_counts[SIDE_COUNT];
    bool has_change, is_relative;
    struct change change;
    enum verdict verdict;
    char *reason; /* for an inconclusive one */
};

struct findings {
    struct finding *items;
    size_t count, capacity;
};

struct comparison {
    const char *operands[SIDE_COUNT];
    struct runs runs;
    struct findings checks, differences;
    const struct inquiry *stacks; /* for a flame graph, or NULL */
    json_t *notes;                /* sentences on what was left out or lost */
    enum verdict verdict;
};

/* Adds a finding, which takes the name, with the measure's change if both sides have values. */
struct finding *findings_add(struct findings *, char *name, struct measurements *,
                             struct change_method);

/* Judges the checks. `options` are those that they all start from. */
int comparison_judge(struct comparison *, const struct checks *, const json_t *options,
                     struct error *);

/* Adds a report's differences: in its total, and in the rows that differ most. */
int comparison_add_differences(struct comparison *, const struct inquiry *, size_t rows,
                               struct error *);

/* Notes the runs that were left out or have loss. */
void comparison_add_notes(struct comparison *);

void comparison_clear(struct comparison *);

const char *verdict_name(enum verdict);
