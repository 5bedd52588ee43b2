/* What the files that turn perf's records into rows share. */
#pragma once

#include "formats/format.h"
#include "formats/ftrace/dat.h"
#include "formats/ftrace/plan.h"
#include "formats/perf/recent.h"
#include "formats/perf/stack.h"
#include "table/loss.h"
#include "table/tie.h"

enum { SIDE_BAND_TYPES = RECORD_AUX_OUTPUT_HW_ID + 1, AUX_S390_CPUMSF = 5 };

struct perf_decoder {
    struct perf_file file;
    struct machine machine;
    struct stack_maker stacks;
    struct table_writer *writer;
    json_t *loss, *skipped_records;
    uint64_t lost_count; /* that LOST records have reported */
    struct recent recent;

    struct tie_counter ties;
    const struct text *mode_names[MODE_MASK + 1];
    struct map counters; /* by id */

    /* Tracepoints. */
    bool has_formats;
    struct dat formats;
    struct kernel kernel;

    ARRAY(struct sample_route *) routes;
    struct table *side_band[SIDE_BAND_TYPES], *hardware_samples;
    struct buffer scratch;
    struct arena memory;
};

/* The columns that every event of perf starts with, after the order columns. */
enum { COLUMN_CPU = ORDER_COLUMN_COUNT, COLUMN_PID, COLUMN_TID, COLUMN_COMM, PERF_COLUMN_COUNT };

struct schema *perf_schema_new(const char *type, struct span definition);

/* Appends a row with those filled. A negative CPU is left out. */
static inline uint64_t *perf_append(struct perf_decoder *decoder, struct table *table, int64_t ts,
                                    int64_t cpu, int32_t pid, int32_t tid, bool has_task)
{
    uint64_t *row = table_append(table);

    row[COLUMN_TS] = ts;
    row[COLUMN_STREAM] = 0;
    row[COLUMN_TIE] = tie_next(&decoder->ties, ts);
    row[COLUMN_CPU] = cpu < 0 ? CELL_NULL : (uint64_t)cpu;
    row[COLUMN_PID] = has_task ? (uint64_t)(int64_t)pid : CELL_NULL;
    row[COLUMN_TID] = has_task ? (uint64_t)(int64_t)tid : CELL_NULL;
    row[COLUMN_COMM] =
        cell_of_text(has_task ? machine_thread_name(&decoder->machine, tid) : nullptr);
    if (cpu >= 0 && ts)
        recent_note(&decoder->recent, cpu, ts);
    return row;
}

/* The last value that a sample read from a counter, which starts at zero. */
uint64_t *perf_counter(struct perf_decoder *, uint64_t id);

/* Notes loss that was reported at a time, or 0. The CPU may be negative. */
void perf_add_loss(struct perf_decoder *, enum loss_cause, int64_t cpu, int64_t ts, uint64_t count,
                   const char *detail);

/* The same for records that found their buffer full, which they did after those that it holds. */
void perf_add_overrun(struct perf_decoder *, int64_t cpu, int64_t ts, uint64_t count);

/* Each returns false if the record is malformed, or for the second if it is not side-band. */
bool perf_add_sample(struct perf_decoder *, struct attr *, const struct perf_record *);
bool perf_add_side_band(struct perf_decoder *, const struct attr *, const struct perf_record *);

/* The name that events of this attr have. The caller frees it. */
char *perf_event_name(struct perf_decoder *, const struct attr *);

void perf_describe(struct perf_decoder *, uint64_t aux_bytes, json_t *summary);

void perf_list_sample_types(struct perf_decoder *, schema_fn *, void *context);
void perf_list_side_band_types(schema_fn *, void *context);
void perf_free_routes(struct perf_decoder *);

/*
 * s390's CPU-measurement sampling: the time of a page, or 0; and its samples, from a
 * RECORD_AUX_PAGE.
 */
enum { CPUMSF_PAGE_SIZE = 4096 };
int64_t cpumsf_page_time(struct span page);
bool cpumsf_add_page(struct perf_decoder *, const struct perf_record *);
