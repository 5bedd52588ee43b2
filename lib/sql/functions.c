/* The functions that SQLite lacks, and sums that do not overflow. */
#include <math.h>
#include <stdckdint.h>

#include "base/clock.h"
#include "query/samples.h"
#include "sql/convert.h"
#include "sql/session.h"

enum { FLAGS = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_INNOCUOUS };

static const char *text_of(sqlite3_value *value)
{
    return allocated((void *)sqlite3_value_text(value));
}

/* The 64 bits of an integer, of unsigned()'s result, or of a number in quotes. */
static bool take_bits(sqlite3_context *context, sqlite3_value *value, uint64_t *bits)
{
    struct wide room;
    struct value number = sqlite3_value_type(value) == SQLITE_TEXT ? value_parse(text_of(value))
                                                                   : number_of(value, &room);

    *bits = number.bits;
    if (!kind_is_integer(number.kind) && sqlite3_value_type(value) != SQLITE_NULL)
        sqlite3_result_error(context, "unsigned(), address() and rfc3339() take an integer", -1);
    return kind_is_integer(number.kind);
}

static void to_unsigned(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    struct value number = {VALUE_UINT};

    if (take_bits(context, arguments[0], &number.bits))
        result_number(context, number);
}

static void to_text(sqlite3_context *context, sqlite3_value *argument, enum value_kind kind)
{
    struct value value = {kind};
    struct buffer text = {};

    if (!take_bits(context, argument, &value.bits))
        return;
    put_value_csv(&text, value);
    sqlite3_result_text64(context, (char *)text.bytes, text.size, free, SQLITE_UTF8);
}

static void to_address(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    to_text(context, arguments[0], VALUE_ADDRESS);
}

static void to_rfc3339(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    to_text(context, arguments[0], VALUE_TIME);
}

static void to_ns(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    int64_t ns;

    if (sqlite3_value_type(arguments[0]) == SQLITE_NULL)
        return;
    if (parse_rfc3339(text_of(arguments[0]), &ns) || parse_duration(text_of(arguments[0]), &ns))
        sqlite3_result_int64(context, ns);
    else
        sqlite3_result_error(
            context, "ns() takes a time such as '2027-01-02T03:04:05Z' or a duration such as '5ms'",
            -1);
}

/* SQLite keeps what a constant was read as from one row to the next. */
static int64_t width_of(sqlite3_context *context, sqlite3_value *argument)
{
    int64_t *known = sqlite3_get_auxdata(context, 1), width;

    if (known || sqlite3_value_type(argument) != SQLITE_TEXT)
        return known ? *known : sqlite3_value_int64(argument);
    if (!parse_duration(text_of(argument), &width))
        return 0;
    *(known = allocate(1, sizeof *known)) = width;
    sqlite3_set_auxdata(context, 1, known, free);
    return width;
}

static void bucket(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    struct wide room;
    struct value value = number_of(arguments[0], &room);
    int64_t width = width_of(context, arguments[1]);

    if (width <= 0 || (value.kind && !kind_is_integer(value.kind))) {
        sqlite3_result_error(
            context, "bucket() takes an integer, and a positive width such as 4096 or '100ms'", -1);
        return;
    }
    value.bits = value_round_down(value, width);
    result_number(context, value);
}

struct sum {
    struct wide integers;
    double reals;
    int64_t count, real_count;
};

static void *state_of(sqlite3_context *context, size_t size)
{
    return allocated(sqlite3_aggregate_context(context, (int)size));
}

/* Adds a number so many times, or takes it out if that is negative. */
static void sum_change(sqlite3_context *context, sqlite3_value *argument, int times)
{
    struct sum *sum = state_of(context, sizeof *sum);
    struct wide room;
    struct value number = number_of(argument, &room);

    sum->count += number.kind ? times : 0;
    if (number.kind == VALUE_REAL) {
        sum->real_count += times;
        sum->reals = sum->real_count ? sum->reals + times * value_as_real(number) : 0;
    } else if (number.kind) {
        struct wide term = times < 0 ? wide_negate(value_as_wide(number)) : value_as_wide(number);

        wide_add(&sum->integers, (struct value){VALUE_UINT, false, term.low}, abs(times));
        if (ckd_mul(&term.high, term.high, abs(times)) ||
            ckd_add(&sum->integers.high, sum->integers.high, term.high) ||
            llabs(sum->integers.high / 2) >> 60)
            sqlite3_result_error(context, "integer overflow", -1);
    }
}

static void sum_step(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    sum_change(context, arguments[0], count > 1 ? sqlite3_value_int(arguments[1]) : 1);
}

static void sum_inverse(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    sum_change(context, arguments[0], -1);
}

static void total_value(sqlite3_context *context)
{
    const struct sum *sum = state_of(context, sizeof *sum);

    sqlite3_result_double(context, wide_to_double(sum->integers) + sum->reals);
}

static void mean_value(sqlite3_context *context)
{
    const struct sum *sum = state_of(context, sizeof *sum);

    if (sum->count)
        sqlite3_result_double(context,
                              (wide_to_double(sum->integers) + sum->reals) / (double)sum->count);
}

static void sum_value(sqlite3_context *context)
{
    const struct sum *sum = state_of(context, sizeof *sum);

    if (sum->real_count)
        total_value(context);
    else if (sum->count)
        result_number(context, (struct value){VALUE_WIDE, false, (uintptr_t)&sum->integers});
}

static void count_step(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    if (sqlite3_value_type(arguments[0]) != SQLITE_NULL)
        *(int64_t *)state_of(context, sizeof(int64_t)) += sqlite3_value_int(arguments[1]);
}

static void count_value(sqlite3_context *context)
{
    sqlite3_result_int64(context, *(int64_t *)state_of(context, sizeof(int64_t)));
}

static const struct rank {
    const char *name;
    int argument_count; /* with two, the second is the percent */
    double percent;
} ranks[] = {{"percentile", 2}, {"median", 1, 50}, {"p50", 1, 50},
             {"p90", 1, 90},    {"p95", 1, 95},    {"p99", 1, 99}};

struct ranking {
    struct samples samples;
    double percent;
};

static struct value sample_of(sqlite3_value *argument)
{
    struct wide room;
    struct value number = number_of(argument, &room);

    return number.kind == VALUE_WIDE ? value_of_real(wide_to_double(room)) : number;
}

static bool is_text(sqlite3_value *argument)
{
    return sqlite3_value_numeric_type(argument) == SQLITE_TEXT;
}

static void rank_step(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    struct ranking *ranking = state_of(context, sizeof *ranking);
    const struct rank *rank = sqlite3_user_data(context);
    struct value number = sample_of(arguments[0]);
    double percent = rank->argument_count == 1 ? rank->percent
                     : sqlite3_value_numeric_type(arguments[1]) > SQLITE_FLOAT
                         ? -1
                         : sqlite3_value_double(arguments[1]);

    if (percent < 0 || percent > 100 || (ranking->samples.total && percent != ranking->percent) ||
        is_text(arguments[0]))
        sqlite3_result_error(context, "a percentile takes numbers, and one percent from 0 to 100",
                             -1);
    else if (number.kind)
        samples_add(&ranking->samples, number,
                    count > rank->argument_count ? sqlite3_value_int(arguments[count - 1]) : 1);
    ranking->percent = MIN(MAX(percent, 0), 100);
}

static void rank_inverse(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    struct ranking *ranking = state_of(context, sizeof *ranking);
    struct value number = sample_of(arguments[0]);

    if (number.kind)
        samples_remove(&ranking->samples, number);
}

static void rank_value(sqlite3_context *context)
{
    struct ranking *ranking = state_of(context, sizeof *ranking);

    if (ranking->samples.total)
        result_number(context,
                      samples_percentile(&ranking->samples, llround(ranking->percent * 1e4)));
}

static void rank_final(sqlite3_context *context)
{
    rank_value(context);
    samples_clear(&((struct ranking *)state_of(context, sizeof(struct ranking)))->samples);
}

void functions_add(sqlite3 *database)
{
    static const struct {
        const char *name;
        int argument_count;
        void (*call)(sqlite3_context *, int, sqlite3_value **);
    } scalars[] = {
        {"unsigned", 1, to_unsigned}, {"address", 1, to_address},
        {"rfc3339", 1, to_rfc3339},   {"ns", 1, to_ns},
        {"bucket", 2, bucket},
    };

    for (size_t i = 0; i < COUNT_OF(scalars); i++)
        sqlite3_create_function(database, scalars[i].name, scalars[i].argument_count, FLAGS,
                                nullptr, scalars[i].call, nullptr, nullptr);
    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        sqlite3_create_window_function(database, ranks[i].name, ranks[i].argument_count, FLAGS,
                                       (void *)&ranks[i], rank_step, rank_final, rank_value,
                                       rank_inverse, nullptr);
    sqlite3_create_window_function(database, "sum", 1, FLAGS, nullptr, sum_step, sum_value,
                                   sum_value, sum_inverse, nullptr);
}

void functions_add_weighted(sqlite3 *database)
{
    static const struct {
        const char *name;
        void (*step)(sqlite3_context *, int, sqlite3_value **);
        void (*value)(sqlite3_context *);
    } sums[] = {{"count", count_step, count_value},
                {"sum", sum_step, sum_value},
                {"total", sum_step, total_value},
                {"avg", sum_step, mean_value}};

    for (size_t i = 0; i < COUNT_OF(sums); i++)
        sqlite3_create_function(database, sums[i].name, 2, FLAGS, nullptr, nullptr, sums[i].step,
                                sums[i].value);
    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        sqlite3_create_function(database, ranks[i].name, ranks[i].argument_count + 1, FLAGS,
                                (void *)&ranks[i], nullptr, rank_step, rank_final);
}
