#include "reports/kernel_events.h"

#include "reports/dialects.h"

/* LTTng's flags for a block request. */
enum { RWBS_WRITE = 1, RWBS_DISCARD = 2, RWBS_READ = 4, RWBS_FLUSH = 256 };

struct source {
    struct reading reading; /* first, so that a lane's projection converts to it */
    const struct text *name, *type;
    struct kernel_event blank; /* copying it is much quicker than an initialiser */
};

struct kernel_walk {
    const struct filter *filter;
    unsigned kinds;
    struct text_pool *texts;
    struct merge *merge;
    struct arena sources;
    struct map instances; /* by type and CPU: the cell of the one that is read */
};

int kernel_kind_of(const struct schema *schema)
{
    struct reading reading;

    return !schema->is_untimed && dialect_read(schema, &reading) ? (int)reading.kind : -1;
}

unsigned kernel_kinds_in(const struct trace_view *view)
{
    unsigned kinds = 0;

    array_each (part, &view->parts) {
        int kind = kernel_kind_of(part->source->schema);

        kinds |= kind < 0 ? 0 : KIND_BIT(kind);
    }
    return kinds;
}

static bool is_wakeup(enum kernel_kind kind)
{
    return kind == KERNEL_WAKING || kind == KERNEL_WAKEUP || kind == KERNEL_WAKEUP_NEW;
}

static void leave_out_details(struct reading *reading)
{
    const char **paths = reading->projection.paths;

    paths[ROLE_PID] = nullptr;
    if (reading->kind == KERNEL_SWITCH || is_wakeup(reading->kind))
        paths[ROLE_FIRST] = paths[ROLE_SECOND] = paths[ROLE_NUMBER] = nullptr;
}

static const struct projection *project(void *context, const struct schema *schema)
{
    struct kernel_walk *walk = context;
    struct reading reading;

    if (!dialect_read(schema, &reading) || !(walk->kinds & KIND_BIT(reading.kind)))
        return nullptr;
    struct source *source = arena_allocate(&walk->sources, sizeof *source);

    if (!(walk->kinds & KIND_BIT(KERNEL_STACK)))
        reading.projection.paths[ROLE_STACK] = nullptr;
    if (walk->kinds & KERNEL_BRIEFLY)
        leave_out_details(&reading);
    reading.projection.filters[0] = walk->filter;
    *source = (struct source){reading,
                              reading.name.size ? text_intern(walk->texts, reading.name) : nullptr,
                              text_intern(walk->texts, span_of_string(schema->type))};
    source->blank = (struct kernel_event){
        .kind = reading.kind,
        .pid = NOT_RECORDED,
        .other.tid = NOT_RECORDED,
        .number = NOT_RECORDED,
        .priority = NOT_RECORDED,
        .other_priority = NOT_RECORDED,
        .sector = NOT_RECORDED,
        .sector_count = NOT_RECORDED,
    };
    return &source->reading.projection;
}

struct kernel_walk *kernel_walk_new(struct scan *scan, const struct trace_view *view,
                                    unsigned kinds, struct text_pool *texts)
{
    struct kernel_walk *walk = allocate(1, sizeof *walk);

    *walk = (struct kernel_walk){scan->filter, kinds, texts};
    walk->merge = merge_new(scan, view, texts, project, walk);
    return walk;
}

void kernel_walk_free(struct kernel_walk *walk)
{
    if (!walk)
        return;
    merge_free(walk->merge);
    arena_clear(&walk->sources);
    map_clear(&walk->instances, nullptr);
    free(walk);
}

/*
 * For tracers that record no names of states. The lowest bits have always meant the same, and a
 * preempted task has none of the lowest eight.
 */
static char state_of_bits(uint64_t bits)
{
    enum { INTERRUPTIBLE = 1, UNINTERRUPTIBLE = 2, STOPPED = 4 | 8, IDLE = 128 };

    if (!(bits & 0xff))
        return 'R';
    if (bits & (INTERRUPTIBLE | UNINTERRUPTIBLE))
        return bits & INTERRUPTIBLE ? 'S' : 'D';
    return bits & STOPPED ? 'T' : bits == IDLE ? 'I' : 'X';
}

static inline char state_of(const struct lane *lane)
{
    static const char by_name[UINT8_MAX + 1] = {
        ['R'] = 'R', ['S'] = 'S', ['D'] = 'D', ['I'] = 'I', ['P'] = 'T'};
    const struct text *letters = lane_text(lane, ROLE_LETTERS);
    char state = by_name[letters ? (uint8_t)letters->bytes[0] : 0];

    return state ? state : state_of_bits(lane_number(lane, ROLE_BITS, 1));
}

/* An F before another letter is a flush that comes with that operation. */
static char operation_of(const struct lane *lane)
{
    const struct text *letters = lane_text(lane, ROLE_LETTERS);
    uint64_t bits = lane_number(lane, ROLE_BITS, 0);

    if (letters) {
        const char *operation = strpbrk(letters->bytes, "RWD");

        return operation ? *operation : letters->bytes[0] == 'F' ? 'F' : 'N';
    }
    if (bits & (RWBS_DISCARD | RWBS_WRITE))
        return bits & RWBS_DISCARD ? 'D' : 'W';
    return bits & RWBS_READ ? 'R' : bits & RWBS_FLUSH ? 'F' : 'N';
}

static int32_t priority_in(const struct lane *lane, enum role role, int offset)
{
    uint64_t cell = lane_cell(lane, role);

    return cell == CELL_NULL ? NOT_RECORDED : (int32_t)(cell + offset);
}

static void read_details(const struct lane *lane, const struct reading *reading,
                         struct kernel_event *event)
{
    event->pid = lane_number(lane, ROLE_PID, NOT_RECORDED);
    if (event->kind == KERNEL_SWITCH) {
        event->priority = priority_in(lane, ROLE_FIRST, reading->priority_offset);
        event->other_priority = priority_in(lane, ROLE_SECOND, reading->priority_offset);
    } else if (is_wakeup(event->kind)) {
        event->number = lane_number(lane, ROLE_NUMBER, NOT_RECORDED);
    }
}

static void read_call(const struct lane *lane, const struct source *source,
                      struct kernel_event *event)
{
    event->number = source->name ? NOT_RECORDED : lane_number(lane, ROLE_NUMBER, NOT_RECORDED);
    event->name = source->name ? source->name : lane_text(lane, ROLE_NAME);
    event->result = lane_number(lane, ROLE_RESULT, 0);
    if (event->kind == KERNEL_BLOCK_ISSUE || event->kind == KERNEL_BLOCK_COMPLETE) {
        event->letter = operation_of(lane);
        event->sector = lane_number(lane, ROLE_FIRST, NOT_RECORDED);
        event->sector_count = lane_number(lane, ROLE_SECOND, NOT_RECORDED);
    }
}

static void read_event(const struct lane *lane, const struct source *source,
                       struct kernel_event *event)
{
    uint64_t cpu = lane_cell(lane, ROLE_CPU);

    *event = source->blank;
    event->ts = lane->ts;
    event->cpu = cpu < KERNEL_MAX_CPUS ? (int32_t)cpu : NOT_RECORDED;
    event->passes = lane_passes(lane, 0);
    event->task.tid = lane_number(lane, ROLE_TID, NOT_RECORDED);
    event->task.comm = lane_text(lane, ROLE_COMM);
    if (lane->projection->paths[ROLE_STACK])
        event->stack = lane_text(lane, ROLE_STACK);
    if (!lane->projection->paths[ROLE_OTHER_TID]) {
        read_call(lane, source, event);
        return;
    }
    event->other.tid = lane_number(lane, ROLE_OTHER_TID, NOT_RECORDED);
    event->other.comm = lane_text(lane, ROLE_OTHER_COMM);
    if (event->kind == KERNEL_SWITCH)
        event->letter = state_of(lane);
}

/* The first instance that has a type on a CPU is the one that is read. */
static bool is_repeat(struct kernel_walk *walk, const struct lane *lane,
                      const struct source *source)
{
    if (!lane->projection->paths[ROLE_INSTANCE])
        return false;
    uint64_t key = (uint64_t)source->type->number << 32 | (uint32_t)lane_cell(lane, ROLE_CPU);
    const struct text *instance = lane_text(lane, ROLE_INSTANCE);

    instance = instance ? instance : source->type; /* the top level, which has no name */
    if (!map_get(&walk->instances, key))
        map_put(&walk->instances, key, instance);
    return map_get(&walk->instances, key) != instance;
}

int kernel_walk_next(struct kernel_walk *walk, struct kernel_event *event, struct error *err)
{
    const struct lane *lane;
    int found;

    while ((found = merge_next(walk->merge, &lane, err)) > 0) {
        const struct source *source = (const struct source *)lane->projection;

        if (!is_repeat(walk, lane, source)) {
            read_event(lane, source, event);
            if (!(walk->kinds & KERNEL_BRIEFLY))
                read_details(lane, &source->reading, event);
            break;
        }
    }
    return found;
}
