#include "client/compare/statistics.h"

#include <math.h>

/* With fewer runs, trimming leaves too little to judge their noise by. */
enum { RUNS_TO_TRIM = 7, TRIMMED_ONE_IN = 5 };
enum { SIMPSON_STEPS = 256, BISECTIONS = 40 };

struct estimate {
    double mean;
    double variance; /* of that mean */
    double degrees;  /* of freedom in that variance; 0 for one run */
};

/* With t = sqrt(degrees) / tan(angle), the tail beyond t is an integral from 0 to the angle. */
static double tail_within(double angle, double degrees)
{
    double step = angle / SIMPSON_STEPS, sum = 0;

    for (int i = 0; i <= SIMPSON_STEPS; i++)
        sum += (i % SIMPSON_STEPS ? 2 + 2 * (i % 2) : 1) * pow(sin(i * step), degrees - 1);
    return sum * step / 3 * exp(lgamma((degrees + 1) / 2) - lgamma(degrees / 2)) / sqrt(M_PI);
}

double student_t_beyond(double probability, double degrees)
{
    double low = 0, high = M_PI_2;

    for (int i = 0; i < BISECTIONS; i++) {
        double middle = (low + high) / 2;

        *(tail_within(middle, degrees) < probability ? &low : &high) = middle;
    }
    return sqrt(degrees) / tan(high);
}

static int lowest_first(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

/* Trimmed runs count as their neighbours do for the spread, and not for the mean. */
static struct estimate estimate_of(struct values *values, bool trims)
{
    size_t count = values->count, cut = trims ? count / TRIMMED_ONE_IN : 0, kept = count - 2 * cut;
    double sum = 0, squares = 0;

    array_sort(values, lowest_first);
    const double *least = values->items + cut, *greatest = least + kept - 1;

    for (const double *value = least; value <= greatest; value++)
        sum += *value;
    double centre = (sum + (double)cut * (*least + *greatest)) / (double)count;

    array_each (value, values)
        squares += pow(MIN(MAX(*value, *least), *greatest) - centre, 2);
    return (struct estimate){
        sum / (double)kept, kept > 1 ? squares / (double)(kept * (kept - 1)) : 0, (double)kept - 1};
}

/* That of one of the others' runs, grown in proportion if this one is the greater. */
static double variance_of_lone_run(struct estimate run, struct estimate others)
{
    double growth = others.mean ? MAX(fabs(run.mean / others.mean), 1) : 1;

    return others.variance * (others.degrees + 1) * growth * growth;
}

/* Welch and Satterthwaite's, for a sum of two variances. */
static double joint_degrees(struct estimate a, struct estimate b)
{
    if (!a.degrees || !b.degrees || a.variance + b.variance == 0)
        return MAX(a.degrees + b.degrees, 1);
    return pow(a.variance + b.variance, 2) /
           (pow(a.variance, 2) / a.degrees + pow(b.variance, 2) / b.degrees);
}

static void bound_difference(struct change *change, struct estimate base, struct estimate newer,
                             double risk)
{
    double margin =
        student_t_beyond(risk, joint_degrees(base, newer)) * sqrt(base.variance + newer.variance);

    change->low = change->amount - margin;
    change->high = change->amount + margin;
}

/* The ratios r for which newer - r * base is within its noise of zero. */
static void bound_ratio(struct change *change, struct estimate base, struct estimate newer,
                        double risk)
{
    struct estimate scaled = base;

    scaled.variance *= base.mean ? pow(newer.mean / base.mean, 2) : 0;
    double t = student_t_beyond(risk, joint_degrees(scaled, newer));
    double base_slack = pow(base.mean, 2) - t * t * base.variance;
    double new_slack = pow(newer.mean, 2) - t * t * newer.variance;
    double root =
        t * sqrt(MAX(newer.variance * base_slack + base.variance * pow(newer.mean, 2), 0));

    if (base_slack > 0) {
        double centre = copysign(1, base.mean) * (base.mean * newer.mean / base_slack - 1);

        change->low = centre - root / base_slack;
        change->high = centre + root / base_slack;
    } else if (base.mean >= 0 && newer.mean > 0 && new_slack > 0) { /* the base may be zero */
        change->low = new_slack / (base.mean * newer.mean + root) - 1;
    }
}

struct change change_between(struct values *base_values, struct values *new_values,
                             struct change_method method)
{
    bool trims = MIN(base_values->count, new_values->count) >= RUNS_TO_TRIM;
    struct estimate base = estimate_of(base_values, trims), newer = estimate_of(new_values, trims);
    struct change change = {base.mean, newer.mean, newer.mean - base.mean, -INFINITY, INFINITY};

    if (method.is_relative && change.amount)
        change.amount /= fabs(base.mean);
    if (!base.degrees && !newer.degrees && !method.is_exact)
        return change;
    if (!newer.degrees && !method.is_exact)
        newer.variance = variance_of_lone_run(newer, base);
    else if (!base.degrees && !method.is_exact)
        base.variance = variance_of_lone_run(base, newer);
    if (base.variance + newer.variance == 0)
        change.low = change.high = change.amount;
    else
        (method.is_relative ? bound_ratio : bound_difference)(&change, base, newer, method.risk);
    return change;
}
