#include "formats/perf/sample.h"

#define BIT(field) (UINT64_C(1) << (field))
#define BEFORE_TIME (BIT(SAMPLE_IDENTIFIER) | BIT(SAMPLE_IP) | BIT(SAMPLE_TID))
#define AFTER_ID (BIT(SAMPLE_STREAM_ID) | BIT(SAMPLE_CPU) | BIT(SAMPLE_IDENTIFIER))
#define TRAILER (BIT(SAMPLE_TID) | BIT(SAMPLE_TIME) | BIT(SAMPLE_ID) | AFTER_ID)

enum { REGISTERS_OF_32_BITS = 1, BRANCH_SIZE = 24 };

static size_t words(uint64_t fields)
{
    size_t count = 0;

    for (; fields; fields &= fields - 1)
        count++;
    return count;
}

static uint64_t word_at(struct span body, size_t index, enum byte_order order)
{
    return index < body.size / 8 ? load_uint(body.bytes + 8 * index, 8, order) : 0;
}

/* A pipe's records need not be a whole number of words, so a trailer is counted from the end. */
static uint64_t word_from_end(struct span body, size_t distance, enum byte_order order)
{
    return distance <= body.size / 8 ? load_uint(body.bytes + body.size - 8 * distance, 8, order)
                                     : 0;
}

/* All attrs of a recording put the id in one place, so the first one tells where. */
struct attr *record_attr(const struct perf_file *file, const struct perf_record *record)
{
    struct attr *first = perf_file_attr(file, 0);

    if (file->attrs.count <= 1 || !(first->sample_type & (BIT(SAMPLE_ID) | BIT(SAMPLE_IDENTIFIER))))
        return first;
    bool is_at_the_edge = attr_samples(first, SAMPLE_IDENTIFIER);

    if (record->type == RECORD_SAMPLE)
        return perf_file_attr(file, word_at(record->body,
                                            is_at_the_edge ? 0
                                                           : words(first->sample_type &
                                                                   (BEFORE_TIME | BIT(SAMPLE_TIME) |
                                                                    BIT(SAMPLE_ADDR))),
                                            file->order));
    if (!first->labels_all_records)
        return first;
    struct attr *attr = perf_file_attr(
        file,
        word_from_end(record->body, is_at_the_edge ? 1 : 1 + words(first->sample_type & AFTER_ID),
                      file->order));

    return attr ? attr : first;
}

uint64_t record_time(const struct attr *attr, const struct perf_record *record)
{
    uint64_t time = 0;

    if (attr_samples(attr, SAMPLE_TIME) && record->type == RECORD_SAMPLE)
        time = word_at(record->body, words(attr->sample_type & BEFORE_TIME), attr->order);
    else if (attr_samples(attr, SAMPLE_TIME) && attr->labels_all_records)
        time = word_from_end(
            record->body, 1 + words(attr->sample_type & (BIT(SAMPLE_ID) | AFTER_ID)), attr->order);
    return time > INT64_MAX ? 0 : time;
}

static inline void read_value(struct reader *r, uint64_t fields, enum sample_field field,
                              struct sample *sample)
{
    if (fields & BIT(field))
        sample->values[field] = read_u64(r);
}

/* Pairs of 32-bit numbers are in the same order on every machine. */
static inline void read_task(struct reader *r, uint64_t fields, struct sample *sample)
{
    sample->pid = fields & BIT(SAMPLE_TID) ? (int32_t)read_u32(r) : -1;
    sample->tid = fields & BIT(SAMPLE_TID) ? (int32_t)read_u32(r) : -1;
}

static inline void read_cpu(struct reader *r, uint64_t fields, struct sample *sample)
{
    if (fields & BIT(SAMPLE_CPU)) {
        sample->values[SAMPLE_CPU] = (int32_t)read_u32(r);
        read_u32(r);
    }
}

static struct span read_array(struct reader *r, uint64_t count, size_t item_size)
{
    return read_span(r, count > r->left ? UINT64_MAX : count * item_size);
}

static size_t words_of_times(const struct attr *attr)
{
    return words(attr->read_format & (READ_TIME_ENABLED | READ_TIME_RUNNING));
}

static size_t words_of_counter(const struct attr *attr)
{
    return 1 + words(attr->read_format & (READ_ID | READ_LOST)) +
           (attr->read_format & READ_GROUP ? 0 : words_of_times(attr));
}

static struct span read_counters(struct reader *r, const struct attr *attr)
{
    uint64_t count = attr->read_format & READ_GROUP ? read_u64(r) : 1;

    read_span(r, attr->read_format & READ_GROUP ? 8 * words_of_times(attr) : 0);
    return read_array(r, count, 8 * words_of_counter(attr));
}

bool sample_next_counter(const struct attr *attr, const struct sample *sample, size_t *index,
                         struct counter *counter)
{
    size_t first = (*index)++ * words_of_counter(attr);
    size_t id = first + 1 + (attr->read_format & READ_GROUP ? 0 : words_of_times(attr));

    counter->value = word_at(sample->counters, first, attr->order);
    counter->id = attr->read_format & READ_ID ? word_at(sample->counters, id, attr->order) : 0;
    return first < sample->counters.size / 8;
}

static void read_branches(struct reader *r, const struct attr *attr, struct sample *sample)
{
    uint64_t count = read_u64(r);

    sample->branch_index = attr->branch_type & BRANCH_HW_INDEX ? read_u64(r) : 0;
    sample->branches = read_array(r, count, BRANCH_SIZE);
    read_array(r, attr->branch_type & BRANCH_COUNTERS ? count : 0, 8);
}

static struct span read_registers(struct reader *r, uint64_t mask, size_t *word_size)
{
    uint64_t abi = read_u64(r);

    *word_size = !abi ? 0 : abi == REGISTERS_OF_32_BITS ? 4 : 8;
    return read_array(r, abi ? words(mask) : 0, 8);
}

static struct span read_user_stack(struct reader *r)
{
    struct span room = read_span(r, read_u64(r));
    uint64_t used = room.size ? read_u64(r) : 0;

    return span_of(room.bytes, MIN(room.size, used));
}

static void read_rest(struct reader *r, const struct attr *attr, struct sample *sample)
{
    uint64_t fields = attr->sample_type;
    size_t ignored;

    if (fields & BIT(SAMPLE_BRANCH_STACK))
        read_branches(r, attr, sample);
    if (fields & BIT(SAMPLE_REGS_USER))
        sample->user_registers = read_registers(r, attr->user_registers, &sample->user_word_size);
    if (fields & BIT(SAMPLE_STACK_USER))
        sample->user_stack = read_user_stack(r);
    read_value(r, fields, fields & BIT(SAMPLE_WEIGHT) ? SAMPLE_WEIGHT : SAMPLE_WEIGHT_STRUCT,
               sample);
    read_value(r, fields, SAMPLE_DATA_SRC, sample);
    read_value(r, fields, SAMPLE_TRANSACTION, sample);
    if (fields & BIT(SAMPLE_REGS_INTR))
        sample->interrupt_registers = read_registers(r, attr->interrupt_registers, &ignored);
    read_value(r, fields, SAMPLE_PHYS_ADDR, sample);
    read_value(r, fields, SAMPLE_CGROUP, sample);
    read_value(r, fields, SAMPLE_DATA_PAGE_SIZE, sample);
    read_value(r, fields, SAMPLE_CODE_PAGE_SIZE, sample);
}

bool sample_parse(const struct attr *attr, struct span body, struct sample *sample)
{
    struct reader r = reader_over(body, attr->order);
    uint64_t fields = attr->sample_type;

    sample->values[SAMPLE_PERIOD] = attr->period;
    read_value(&r, fields, SAMPLE_IDENTIFIER, sample);
    read_value(&r, fields, SAMPLE_IP, sample);
    read_task(&r, fields, sample);
    read_value(&r, fields, SAMPLE_TIME, sample);
    read_value(&r, fields, SAMPLE_ADDR, sample);
    read_value(&r, fields, SAMPLE_ID, sample);
    read_value(&r, fields, SAMPLE_STREAM_ID, sample);
    read_cpu(&r, fields, sample);
    read_value(&r, fields, SAMPLE_PERIOD, sample);
    if (fields & BIT(SAMPLE_READ))
        sample->counters = read_counters(&r, attr);
    if (fields & BIT(SAMPLE_CALLCHAIN))
        sample->callchain = read_array(&r, read_u64(&r), 8);
    if (fields & BIT(SAMPLE_RAW))
        sample->raw = read_span(&r, read_u32(&r));
    if ((fields & ~BIT(SAMPLE_IDENTIFIER)) >> SAMPLE_BRANCH_STACK) {
        struct reader rest = r; /* a copy, so that the usual path keeps its reader in registers */

        read_rest(&rest, attr, sample);
        return !rest.overrun;
    }
    return !r.overrun;
}

void trailer_parse(const struct attr *attr, struct span body, struct sample *sample)
{
    uint64_t fields = attr && attr->labels_all_records ? attr->sample_type & TRAILER : 0;
    struct reader r = reader_over(body, attr ? attr->order : ORDER_UNKNOWN);

    read_span(&r, body.size - MIN(body.size, 8 * words(fields)));
    sample->values[SAMPLE_CPU] = UINT64_MAX;
    read_task(&r, fields, sample);
    read_value(&r, fields, SAMPLE_TIME, sample);
    read_value(&r, fields, SAMPLE_ID, sample);
    read_value(&r, fields, SAMPLE_STREAM_ID, sample);
    read_cpu(&r, fields, sample);
}
