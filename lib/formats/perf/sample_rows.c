/* Samples as rows. */
#include "formats/perf/decoder.h"

#include "formats/ftrace/subbuffer.h"

enum { BRANCH_FROM, BRANCH_TO, BRANCH_FLAGS, BRANCH_WORDS };

/* A sampled number, or some bits of one. */
static const struct number_column {
    const char *name;
    enum sample_field field;
    enum cell_kind kind;
    unsigned shift, bits;
} numbers[] = {
    {"ip", SAMPLE_IP, CELL_ADDRESS},
    {"addr", SAMPLE_ADDR, CELL_ADDRESS},
    {"period", SAMPLE_PERIOD, CELL_UINT},
    {"value", SAMPLE_READ, CELL_UINT},
    {"stream_id", SAMPLE_STREAM_ID, CELL_UINT},
    {"weight", SAMPLE_WEIGHT, CELL_UINT},
    {"weight", SAMPLE_WEIGHT_STRUCT, CELL_UINT, 0, 32},
    {"weight2", SAMPLE_WEIGHT_STRUCT, CELL_UINT, 32, 16},
    {"weight3", SAMPLE_WEIGHT_STRUCT, CELL_UINT, 48, 16},
    {"data_src", SAMPLE_DATA_SRC, CELL_UINT},
    {"transaction", SAMPLE_TRANSACTION, CELL_UINT},
    {"phys_addr", SAMPLE_PHYS_ADDR, CELL_ADDRESS},
    {"cgroup", SAMPLE_CGROUP, CELL_UINT},
    {"data_page_size", SAMPLE_DATA_PAGE_SIZE, CELL_UINT},
    {"code_page_size", SAMPLE_CODE_PAGE_SIZE, CELL_UINT},
};

/* A list with an item for each branch: a word of its entry, or a bit-field of the last word. */
static const struct branch_column {
    const char *name;
    unsigned word, position, width;
} branch_columns[] = {
    {"from", BRANCH_FROM},
    {"to", BRANCH_TO},
    {"mispredicted", BRANCH_FLAGS, 0, 1},
    {"in_tx", BRANCH_FLAGS, 2, 1},
    {"abort", BRANCH_FLAGS, 3, 1},
    {"cycles", BRANCH_FLAGS, 4, 16},
    {"type", BRANCH_FLAGS, 20, 4},
    {"speculation", BRANCH_FLAGS, 24, 2},
};

/*
 * How the samples of one attr become rows of one event. They differ for the members of a sampled
 * group.
 */
struct sample_route {
    const struct attr *sampled, *counted;
    struct table *table;
    struct sample_route *next; /* with the same sampled attr */

    const struct number_column *numbers[COUNT_OF(numbers) + 1];
    struct plan *plan;
    bool has_raw_bytes, has_lists;
    size_t symbol_column;
};

static bool has_payload(const struct sample_route *route)
{
    return attr_samples(route->sampled, SAMPLE_RAW) && route->sampled == route->counted;
}

static struct kernel *kernel_of(struct perf_decoder *decoder)
{
    struct dat *formats = &decoder->formats;
    struct error unusable; /* the events are then of unknown types, and keep their bytes */

    if (decoder->has_formats)
        return &decoder->kernel;
    decoder->has_formats = true;
    if (dat_read_tracing_data(formats, decoder->file.tracing_data, &unusable))
        formats->layout.long_size = perf_file_word_size(&decoder->file) == 4 ? 4 : 8;
    decoder->kernel =
        (struct kernel){decoder->file.order, formats->layout.long_size,
                        .symbols = {formats->kallsyms.size ? formats->kallsyms
                                                           : machine_kallsyms(&decoder->machine),
                                    formats->printk_formats}};
    array_each (format, &formats->formats)
        kernel_add_format(&decoder->kernel, format->system, format->text);
    return &decoder->kernel;
}

char *perf_event_name(struct perf_decoder *decoder, const struct attr *attr)
{
    struct buffer name = {};

    if (attr->name) {
        put_string(&name, attr->name);
    } else if (attr->type == ATTR_TRACEPOINT) {
        const struct event_type *type = kernel_type(kernel_of(decoder), attr->config);

        put_format(&name, "%s:%s", type->system, type->name);
    } else {
        put_attr_name(&name, attr);
    }
    return (char *)buffer_string(&name);
}

static void add_list_columns(struct sample_route *route, struct schema *schema)
{
    const struct attr *attr = route->sampled;
    const struct column addresses = {.kind = CELL_ADDRESS, .list = true},
                        integers = {.kind = CELL_UINT, .list = true};
    size_t before = schema->columns.count;

    for (size_t i = 0; i < COUNT_OF(branch_columns) && attr_samples(attr, SAMPLE_BRANCH_STACK); i++)
        schema_add(schema, "context.branches", branch_columns[i].name,
                   branch_columns[i].width ? integers : addresses);
    if (attr_samples(attr, SAMPLE_BRANCH_STACK) && (attr->branch_type & BRANCH_HW_INDEX))
        schema_add(schema, "context.branches", "hw_index", (struct column){.kind = CELL_INT});
    if (attr_samples(attr, SAMPLE_REGS_USER))
        schema_add(schema, "context", "user_regs", addresses);
    if (attr_samples(attr, SAMPLE_REGS_INTR))
        schema_add(schema, "context", "intr_regs", addresses);
    if (route->has_raw_bytes)
        schema_add(schema, "fields", "raw", integers);
    route->has_lists = schema->columns.count > before;
}

static struct schema *make_schema(struct perf_decoder *decoder, struct sample_route *route,
                                  size_t payload_size)
{
    const struct attr *attr = route->sampled;
    bool is_tracepoint =
        has_payload(route) && attr->type == ATTR_TRACEPOINT && payload_size >= EVENT_MIN_SIZE;
    const struct event_type *type =
        is_tracepoint ? kernel_type(kernel_of(decoder), attr->config) : nullptr;
    char *name = perf_event_name(decoder, route->counted);
    struct schema *schema = perf_schema_new(name, type ? type->definition : span_of("", 0));
    const struct number_column **number = route->numbers;

    schema->is_untimed = !attr_samples(attr, SAMPLE_TIME);
    schema_add(schema, "context", "mode", (struct column){.kind = CELL_TEXT, .optional = true});
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (attr_samples(attr, numbers[i].field) || numbers[i].field == SAMPLE_PERIOD)
            schema_add(schema, "context", (*number++ = &numbers[i])->name,
                       (struct column){.kind = numbers[i].kind});
    route->has_raw_bytes = has_payload(route) && !type;
    add_list_columns(route, schema);
    route->plan = type ? plan_new(&decoder->kernel, type, payload_size, schema) : nullptr;
    route->symbol_column = schema->columns.count;
    if (attr_samples(attr, SAMPLE_IP)) {
        schema_add(schema, "symbolic", "ip", (struct column){.kind = CELL_TEXT, .optional = true});
        schema_add(schema, "symbolic", "module",
                   (struct column){.kind = CELL_TEXT, .optional = true});
    }
    if (attr_has_stacks(attr))
        schema_add(schema, nullptr, "stack", (struct column){.kind = CELL_JSON});
    free(name);
    return schema;
}

static bool fits(const struct sample_route *route, const struct attr *counted, size_t payload_size)
{
    if (route->counted != counted)
        return false;
    return route->plan ? plan_fits(route->plan, payload_size)
                       : !has_payload(route) || counted->type != ATTR_TRACEPOINT ||
                             payload_size < EVENT_MIN_SIZE;
}

static struct sample_route *find_route(struct perf_decoder *decoder, struct attr *sampled,
                                       const struct attr *counted, size_t payload_size)
{
    for (struct sample_route *route = sampled->user; route; route = route->next)
        if (fits(route, counted, payload_size))
            return route;
    struct sample_route *route = *array_push(&decoder->routes) = allocate(1, sizeof *route);

    *route = (struct sample_route){sampled, counted, .next = sampled->user};
    route->table = table_writer_table(decoder->writer, make_schema(decoder, route, payload_size));
    return sampled->user = route;
}

void perf_list_sample_types(struct perf_decoder *decoder, schema_fn *receive, void *context)
{
    array_each (attr, &decoder->file.attrs) {
        struct sample_route route = {*attr, *attr};

        receive(context, make_schema(decoder, &route, UINT16_MAX));
        plan_free(route.plan);
    }
}

void perf_free_routes(struct perf_decoder *decoder)
{
    array_each (route, &decoder->routes) {
        plan_free((*route)->plan);
        free(*route);
    }
    free(decoder->routes.items);
}

/* A list of the items, or of one part of each branch. */
static uint64_t make_list(struct perf_decoder *decoder, struct text_pool *texts, struct span bytes,
                          size_t size, const struct branch_column *part)
{
    struct reader r = reader_over(bytes, decoder->file.order);

    decoder->scratch.size = 0;
    for (size_t i = 0; r.left; i++) {
        uint64_t item = read_uint(&r, size);

        if (!part || i % BRANCH_WORDS == part->word)
            put_uint(&decoder->scratch,
                     part && part->width ? bit_field(item, part->position, part->width, r.order)
                                         : item,
                     8, ORDER_NATIVE);
    }
    return cell_of_text(text_new(&texts->arena, buffer_span(&decoder->scratch)));
}

static void fill_lists(struct perf_decoder *decoder, const struct sample_route *route,
                       const struct sample *sample, uint64_t *cell)
{
    const struct attr *attr = route->sampled;
    struct text_pool *texts = route->table->texts;

    for (size_t i = 0; i < COUNT_OF(branch_columns) && attr_samples(attr, SAMPLE_BRANCH_STACK); i++)
        *cell++ = make_list(decoder, texts, sample->branches, 8, &branch_columns[i]);
    if (attr_samples(attr, SAMPLE_BRANCH_STACK) && (attr->branch_type & BRANCH_HW_INDEX))
        *cell++ = sample->branch_index;
    if (attr_samples(attr, SAMPLE_REGS_USER))
        *cell++ = make_list(decoder, texts, sample->user_registers, 8, nullptr);
    if (attr_samples(attr, SAMPLE_REGS_INTR))
        *cell++ = make_list(decoder, texts, sample->interrupt_registers, 8, nullptr);
    if (route->has_raw_bytes)
        *cell = make_list(decoder, texts, sample->raw, 1, nullptr);
}

static void add_row(struct perf_decoder *decoder, struct attr *attr, const struct attr *counted,
                    const struct sample *sample, enum cpu_mode mode)
{
    const struct sample_route *route =
        find_route(decoder, attr, counted, attr_samples(attr, SAMPLE_RAW) ? sample->raw.size : 0);
    uint64_t *row =
        perf_append(decoder, route->table,
                    attr_samples(attr, SAMPLE_TIME) ? (int64_t)sample->values[SAMPLE_TIME] : 0,
                    attr_samples(attr, SAMPLE_CPU) ? (int64_t)sample->values[SAMPLE_CPU] : -1,
                    sample->pid, sample->tid, attr_samples(attr, SAMPLE_TID));
    uint64_t *cell = row + PERF_COLUMN_COUNT;

    *cell++ = cell_of_text(decoder->mode_names[mode]);
    for (const struct number_column *const *each = route->numbers; *each; each++)
        *cell++ = widen(sample->values[(*each)->field] >> (*each)->shift, (*each)->bits / 8, false);
    if (route->has_lists)
        fill_lists(decoder, route, sample, cell);
    if (route->plan)
        plan_run(route->plan, sample->raw, row, route->table->texts);
    cell = row + route->symbol_column;
    if (attr_samples(attr, SAMPLE_IP)) {
        const struct frame_name *name =
            machine_name_address(&decoder->machine, mode, sample->pid, sample->values[SAMPLE_IP]);

        *cell++ = cell_of_text(name->label);
        *cell++ = cell_of_text(name->module);
    }
    if (attr_has_stacks(attr))
        *cell = cell_of_text(stack_make(&decoder->stacks, attr, sample, mode, route->table->texts));
}

/* Each counter that has moved is an event of its own, whose period is how far. */
static void add_counters(struct perf_decoder *decoder, struct attr *attr, struct sample *sample,
                         enum cpu_mode mode)
{
    struct counter counter;

    for (size_t index = 0; sample_next_counter(attr, sample, &index, &counter);) {
        const struct attr *counted =
            counter.id ? map_get(&decoder->file.attrs_by_id, counter.id) : attr;
        uint64_t *last = perf_counter(decoder, counter.id);

        sample->values[SAMPLE_READ] = counter.value;
        sample->values[SAMPLE_PERIOD] = counter.value - *last;
        *last = counter.value;
        if (sample->values[SAMPLE_PERIOD])
            add_row(decoder, attr, counted ? counted : attr, sample, mode);
    }
}

bool perf_add_sample(struct perf_decoder *decoder, struct attr *attr,
                     const struct perf_record *record)
{
    struct sample sample;

    if (!attr || !sample_parse(attr, record->body, &sample))
        return false;
    if (attr_samples(attr, SAMPLE_READ))
        add_counters(decoder, attr, &sample, record->misc & MODE_MASK);
    else
        add_row(decoder, attr, attr, &sample, record->misc & MODE_MASK);
    return true;
}
