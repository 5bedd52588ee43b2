/* Verdicts on checks. */
#include <math.h>

#include "client/compare/comparison.h"

/* So that a change of just the limit passes, however the division rounds. */
static constexpr double ROUNDING_SLACK = 1e-12;

static size_t count_runs(const struct runs *runs, enum side side)
{
    size_t count = 0;

    array_each (run, &runs->list)
        count += run->side == side;
    return count;
}

static bool is_beyond(const struct check *check, double amount)
{
    double excess = check->is_floor ? check->limit - amount : amount - check->limit;

    return excess > ROUNDING_SLACK * fabs(check->limit);
}

/* Why a check has no change to judge, or NULL. */
static const char *find_obstacle(const struct runs *runs, const struct inquiry *inquiry,
                                 const struct measurements *measure)
{
    if (!count_runs(runs, SIDE_BASE))
        return "there is no base run";
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        if (!inquiry_count(inquiry, runs, side) && inquiry->lack)
            return inquiry->lack;
        if (!inquiry_count(inquiry, runs, side))
            return side == SIDE_BASE ? "all base runs were left out" : "all new runs were left out";
    }
    if (!measure->is_seen)
        return "no run has anything that it selects";
    if (!measure->values[SIDE_BASE].count || !measure->values[SIDE_NEW].count)
        return "only one side has the measure";
    return nullptr;
}

/* Why a check that has not failed cannot pass, or NULL. A regression may be what spoilt a run. */
static const char *find_doubt(const struct runs *runs, const struct check *check,
                              const struct finding *finding)
{
    if (finding->run_counts[SIDE_BASE] + finding->run_counts[SIDE_NEW] == 2 && !check->is_exact)
        return "one run on each side says nothing of the noise";
    if (is_beyond(check, check->is_floor ? finding->change.low : finding->change.high))
        return "the runs are too noisy or too few to tell";
    if (finding->run_counts[SIDE_NEW] < count_runs(runs, SIDE_NEW))
        return "some new runs were left out, or lack the measure";
    return nullptr;
}

/* Any one check fails the gate, so they share the risk of failing it wrongly. */
static bool surely_fails(const struct check *check, struct measurements *measure,
                         size_t check_count)
{
    struct change_method method = {check->is_relative, check->is_exact,
                                   BOUND_RISK / (double)check_count};
    struct change change =
        change_between(&measure->values[SIDE_BASE], &measure->values[SIDE_NEW], method);

    return is_beyond(check, check->is_floor ? change.high : change.low);
}

static void give_verdict(struct comparison *comparison, const struct check *check,
                         size_t check_count, const struct inquiry *inquiry,
                         struct measurements *measure)
{
    struct change_method method = {check->is_relative, check->is_exact, BOUND_RISK};
    struct finding *finding =
        findings_add(&comparison->checks, string_copy(check->text), measure, method);
    const char *reason = find_obstacle(&comparison->runs, inquiry, measure);

    if (check->is_duration)
        finding->type = "duration";
    if (!reason && surely_fails(check, measure, check_count))
        finding->verdict = VERDICT_FAIL;
    else if (reason || (reason = find_doubt(&comparison->runs, check, finding)))
        finding->verdict = VERDICT_INCONCLUSIVE;
    else
        finding->verdict = VERDICT_PASS;
    finding->reason = reason ? string_copy(reason) : nullptr;
    comparison->verdict = MAX(comparison->verdict, finding->verdict);
}

/* A bare number would be taken for nanoseconds, which is seldom what is meant. */
static int check_units(const struct check *check, const char *type, struct error *err)
{
    if (!type || check->is_relative || check_is_of_query(check) || !check->limit ||
        check->is_duration == (strcmp(type, "duration") == 0))
        return 0;
    return fail(err, E_INVALID, "%s is %s", check->column,
                check->is_duration ? "not a duration" : "a duration: give its limit a unit, or %");
}

static int judge(struct comparison *comparison, const struct check *check, size_t check_count,
                 const json_t *options, struct error *err)
{
    json_t *question = json_deep_copy(options);
    struct measurements measure = {};

    json_object_update(question, check->options);
    if (check_is_of_query(check))
        json_object_set_new(question, "select",
                            json_pack("[o]", json_text(span_of_string(check->column))));
    const struct inquiry *inquiry = runs_inquire(&comparison->runs, check->source, question, err);
    bool failed =
        !inquiry ||
        measurements_take(&measure, inquiry, &comparison->runs, check->row, check->column, err) ||
        check_units(check, measure.type, err);

    if (!failed)
        give_verdict(comparison, check, check_count, inquiry, &measure);
    measurements_clear(&measure);
    return failed ? fail_within(err, "check \"%s\"", check->text) : 0;
}

int comparison_judge(struct comparison *comparison, const struct checks *checks,
                     const json_t *options, struct error *err)
{
    array_each (check, checks)
        if (judge(comparison, check, checks->count, options, err))
            return -1;
    return 0;
}
