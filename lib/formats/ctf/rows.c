#include "formats/ctf/rows.h"

enum { COLUMN_CPU = ORDER_COLUMN_COUNT, COLUMN_PID, COLUMN_TID, COLUMN_COMM, FIRST_LEAF };

/* The columns that tell of tasks are 0 where there is none. */
struct shape {
    struct table *table;
    bool has_labels;
    size_t pid, tid, comm, next_tid, next_comm;
};

void event_class_clear(struct event_class *class)
{
    map_clear(&class->shapes, free);
}

static struct column column_of(const struct node *node)
{
    const struct node *number = node->kind == NODE_LIST ? node->child : node;

    if (number->kind <= NODE_VARINT)
        return (struct column){.kind = number->is_signed ? CELL_INT
                                       : number->is_hex  ? CELL_ADDRESS
                                                         : CELL_UINT,
                               .list = node != number};
    return (struct column){.kind = node->kind == NODE_REAL    ? CELL_REAL
                                   : node->kind == NODE_ARRAY ? CELL_JSON
                                                              : CELL_TEXT};
}

/* The first of two columns that is there, and is text or else an integer. */
static size_t find_column(const struct schema *schema, const char *path, const char *other,
                          bool is_text)
{
    int index = schema_find(schema, path);
    const struct column *column = index < 0 ? nullptr : &schema->columns.items[index];

    if (column && !column->list &&
        (is_text ? column->kind == CELL_TEXT : column->kind <= CELL_UINT))
        return index;
    return other ? find_column(schema, other, nullptr, is_text) : 0;
}

static void find_tasks(struct shape *shape, const struct schema *schema)
{
    shape->pid = find_column(schema, "context.pid", "context.vpid", false);
    shape->tid = find_column(schema, "context.tid", "context.vtid", false);
    shape->comm = find_column(schema, "context.procname", nullptr, true);
    if (strcmp(schema->type, "sched_switch") != 0 &&
        strcmp(schema->type, "kernel.sched_schedule") != 0)
        return;
    shape->next_tid = find_column(schema, "fields.next_tid", "fields.next_pid", false);
    shape->next_comm = find_column(schema, "fields.next_comm", nullptr, true);
    shape->tid =
        shape->tid ? shape->tid : find_column(schema, "fields.prev_tid", "fields.prev_pid", false);
    shape->comm =
        shape->comm ? shape->comm : find_column(schema, "fields.prev_comm", nullptr, true);
}

static struct shape *make_shape(struct table_writer *writer, struct event_class *class,
                                const struct cursor *cursor)
{
    const struct column number = {.kind = CELL_INT, .optional = true},
                        text = {.kind = CELL_TEXT, .optional = true};
    struct schema *schema =
        schema_new(class->name, span_of_string(class->definition ? class->definition : ""));
    struct shape *shape = allocate(1, sizeof *shape);

    schema->is_untimed = class->is_untimed;
    schema_add(schema, nullptr, "cpu", number);
    schema_add(schema, "task", "pid", number);
    schema_add(schema, "task", "tid", number);
    schema_add(schema, "task", "comm", text);
    array_each (leaf, &cursor->leaves)
        schema_add(schema, nullptr, leaf->node->column, column_of(leaf->node));
    array_each (leaf, &cursor->leaves)
        if (leaf->node->range_count)
            shape->has_labels =
                schema_add(schema, "symbolic", strchr(leaf->node->column, '.') + 1, text);
    find_tasks(shape, schema);
    shape->table = table_writer_table(writer, schema);
    map_put(&class->shapes, cursor->shape, shape);
    return shape;
}

static inline uint64_t cell_of(const struct cursor *cursor, const struct leaf *leaf,
                               struct text_pool *texts)
{
    enum node_kind kind = leaf->node->kind;

    if (kind <= NODE_REAL)
        return leaf->value;
    if (kind <= NODE_TEXT)
        return cell_of_text(
            text_intern_utf8(texts, span_of(cursor->packet + leaf->value, leaf->size)));
    struct span bytes =
        leaf->size ? span_of(cursor->spelled.bytes + leaf->value, leaf->size) : span_of("", 0);

    return cell_of_text(kind == NODE_LIST ? text_new(&texts->arena, bytes)
                                          : text_intern(texts, bytes));
}

static void add_labels(const struct cursor *cursor, uint64_t *cell)
{
    array_each (leaf, &cursor->leaves) {
        const struct range *range = node_range(leaf->node, leaf->value);

        if (leaf->node->range_count)
            *cell++ = cell_of_text(range ? range->label : nullptr);
    }
}

/* The names outlast the rows, since the writer is flushed before the history is cleared. */
static void fill_from_history(const struct lane *lane, uint64_t *row)
{
    const struct text *name;

    if (row[COLUMN_TID] == CELL_NULL) {
        row[COLUMN_TID] = history_tid(lane->history, lane->cpu, (int64_t)row[COLUMN_TS], &name);
        row[COLUMN_COMM] = row[COLUMN_COMM] == CELL_NULL ? cell_of_text(name) : row[COLUMN_COMM];
    }
    if (row[COLUMN_PID] == CELL_NULL)
        row[COLUMN_PID] = history_pid(lane->history, row[COLUMN_TID], (int64_t)row[COLUMN_TS]);
}

void lane_name_task(struct lane *lane, struct span name)
{
    lane->comm = name.size ? text_intern(lane->names, name) : nullptr;
}

void rows_add(struct table_writer *writer, struct lane *lane, struct event_class *class,
              const struct cursor *cursor, int64_t ts)
{
    const struct shape *shape = map_get(&class->shapes, cursor->shape);

    shape = shape ? shape : make_shape(writer, class, cursor);
    uint64_t *row = table_append(shape->table), *cell = row + FIRST_LEAF;
    struct text_pool *texts = shape->table->texts;

    row[COLUMN_TS] = ts;
    row[COLUMN_STREAM] = lane->number;
    row[COLUMN_TIE] = tie_next(&lane->ties, ts);
    row[COLUMN_CPU] = lane->cpu;
    array_each (leaf, &cursor->leaves)
        *cell++ = cell_of(cursor, leaf, texts);
    if (shape->has_labels)
        add_labels(cursor, cell);
    row[COLUMN_PID] = shape->pid ? row[shape->pid] : CELL_NULL;
    row[COLUMN_TID] = shape->tid ? row[shape->tid] : lane->tid;
    row[COLUMN_COMM] = shape->comm ? row[shape->comm] : cell_of_text(lane->comm);
    if (lane->history)
        fill_from_history(lane, row);
    if (shape->next_tid) {
        lane->tid = row[shape->next_tid];
        lane_name_task(lane, shape->next_comm ? text_span(cell_text(row[shape->next_comm]))
                                              : span_of("", 0));
    }
}
