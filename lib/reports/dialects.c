#include "reports/dialects.h"

enum { LTTNG_PRIORITY_OFFSET = 100 };

/*
 * Lists are separated by spaces. In a type, * stands for the event's name. For each role, the first
 * column that the schema has is taken.
 */
struct dialect {
    enum kernel_kind kind;
    const char *types;
    enum role needs;
    const char *columns[ROLE_COUNT];
    int priority_offset;
};

// clang-format off
#define SWITCH_COLUMNS { \
    [ROLE_TID] = "fields.prev_pid fields.prev_tid", [ROLE_COMM] = "fields.prev_comm", \
    [ROLE_OTHER_TID] = "fields.next_pid fields.next_tid", [ROLE_OTHER_COMM] = "fields.next_comm", \
    [ROLE_FIRST] = "fields.prev_prio", [ROLE_SECOND] = "fields.next_prio", \
    [ROLE_BITS] = "fields.prev_state", [ROLE_LETTERS] = "symbolic.prev_state"}
#define WAKEUP_COLUMNS { \
    [ROLE_OTHER_TID] = "fields.pid fields.tid", [ROLE_OTHER_COMM] = "fields.comm", \
    [ROLE_NUMBER] = "fields.target_cpu fields.cpu_id"}
#define SOFTIRQ_COLUMNS {[ROLE_NUMBER] = "fields.vec fields.softirq_id", [ROLE_NAME] = "symbolic.vec"}
#define BLOCK_COLUMNS { \
    [ROLE_NUMBER] = "fields.dev", [ROLE_FIRST] = "fields.sector", [ROLE_SECOND] = "fields.nr_sector", \
    [ROLE_BITS] = "fields.rwbs", [ROLE_LETTERS] = "fields.rwbs", \
    [ROLE_RESULT] = "fields.error fields.errors"}

/* The first row that fits is taken. Types go from ftrace's and perf's to LTTng's and LTTng 0.x's. */
static const struct dialect dialects[] = {
    {KERNEL_SWITCH, "sched:sched_switch kernel.sched_schedule", ROLE_OTHER_TID, SWITCH_COLUMNS},
    {KERNEL_SWITCH, "sched_switch", ROLE_OTHER_TID, SWITCH_COLUMNS, LTTNG_PRIORITY_OFFSET},
    {KERNEL_WAKING, "sched:sched_waking sched_waking", ROLE_OTHER_TID, WAKEUP_COLUMNS},
    {KERNEL_WAKEUP, "sched:sched_wakeup sched_wakeup kernel.sched_try_wakeup", ROLE_OTHER_TID, WAKEUP_COLUMNS},
    {KERNEL_WAKEUP_NEW, "sched:sched_wakeup_new sched_wakeup_new kernel.sched_wakeup_new_task",
     ROLE_OTHER_TID, WAKEUP_COLUMNS},

    {KERNEL_SYSCALL_ENTRY,
     "raw_syscalls:sys_enter syscall_entry_unknown compat_syscall_entry_unknown sys_enter sys_unknown "
     "compat_sys_unknown kernel.syscall_entry",
     ROLE_NUMBER, {[ROLE_NUMBER] = "fields.id fields.syscall_id"}},
    {KERNEL_SYSCALL_EXIT,
     "raw_syscalls:sys_exit syscall_exit_unknown compat_syscall_exit_unknown sys_exit exit_syscall "
     "kernel.syscall_exit syscalls:sys_exit_* syscall_exit_* compat_syscall_exit_*",
     ROLE_RESULT, {[ROLE_RESULT] = "fields.ret", [ROLE_NUMBER] = "fields.id"}},
    {KERNEL_SYSCALL_ENTRY, "syscalls:sys_enter_* syscall_entry_* compat_syscall_entry_* sys_* compat_sys_*",
     ROLE_CPU},

    {KERNEL_IRQ_ENTRY, "irq:irq_handler_entry irq_handler_entry kernel.irq_entry", ROLE_NUMBER,
     {[ROLE_NUMBER] = "fields.irq fields.irq_id", [ROLE_NAME] = "fields.name"}},
    {KERNEL_IRQ_ENTRY, "irq_vectors:*_entry x86_irq_vectors_*_entry", ROLE_CPU},
    {KERNEL_IRQ_EXIT, "irq:irq_handler_exit irq_handler_exit kernel.irq_exit irq_vectors:*_exit "
     "x86_irq_vectors_*_exit", ROLE_CPU, {[ROLE_NUMBER] = "fields.irq"}},
    {KERNEL_SOFTIRQ_ENTRY, "irq:softirq_entry irq_softirq_entry softirq_entry kernel.softirq_entry",
     ROLE_NUMBER, SOFTIRQ_COLUMNS},
    {KERNEL_SOFTIRQ_EXIT, "irq:softirq_exit irq_softirq_exit softirq_exit kernel.softirq_exit",
     ROLE_NUMBER, SOFTIRQ_COLUMNS},

    {KERNEL_BLOCK_ISSUE, "block:block_rq_issue block_rq_issue", ROLE_FIRST, BLOCK_COLUMNS},
    {KERNEL_BLOCK_COMPLETE, "block:block_rq_complete block_rq_complete", ROLE_FIRST, BLOCK_COLUMNS},
    {KERNEL_STACK, "ftrace:kernel_stack", ROLE_STACK},
    {KERNEL_USER_STACK, "ftrace:user_stack", ROLE_STACK},
};
// clang-format on

/* For the roles that a dialect leaves open. */
static const char *const common_columns[ROLE_COUNT] = {
    [ROLE_CPU] = "cpu",        [ROLE_PID] = "task.pid", [ROLE_TID] = "task.tid",
    [ROLE_COMM] = "task.comm", [ROLE_STACK] = "stack",  [ROLE_INSTANCE] = "context.instance",
};

/* Returns an empty word at the end. */
static struct span next_word(const char **list)
{
    struct span word = span_of(*list, strcspn(*list, " "));

    *list += word.size + ((*list)[word.size] == ' ');
    return word;
}

static bool type_fits(struct span pattern, struct span type, struct span *name)
{
    const uint8_t *star = memchr(pattern.bytes, '*', pattern.size);

    *name = span_of("", 0);
    if (!star || type.size < pattern.size)
        return span_equal(pattern, type);
    size_t before = star - pattern.bytes, after = pattern.size - before - 1;

    *name = span_of(type.bytes + before, type.size - before - after);
    return memcmp(pattern.bytes, type.bytes, before) == 0 &&
           memcmp(star + 1, name->bytes + name->size, after) == 0;
}

static bool has_type(const struct dialect *dialect, const char *type, struct span *name)
{
    const char *list = dialect->types;

    for (struct span pattern; (pattern = next_word(&list)).size;)
        if (type_fits(pattern, span_of_string(type), name))
            return true;
    return false;
}

static bool suits_role(const struct column *column, enum role role)
{
    if (role < ROLE_COMM)
        return kind_is_integer(value_kind_of(column)) && !column->list;
    return column->kind == (role == ROLE_STACK ? CELL_JSON : CELL_TEXT);
}

static const char *find_column(const struct schema *schema, const char *list, enum role role)
{
    for (struct span path; list && (path = next_word(&list)).size;)
        array_each (column, &schema->columns)
            if (span_equal(span_of_string(column->path), path) && suits_role(column, role))
                return column->path;
    return nullptr;
}

bool dialect_read(const struct schema *schema, struct reading *reading)
{
    for (const struct dialect *row = dialects; row < dialects + COUNT_OF(dialects); row++) {
        *reading = (struct reading){.kind = row->kind, .priority_offset = row->priority_offset};
        if (!has_type(row, schema->type, &reading->name))
            continue;
        for (enum role role = 0; role < ROLE_COUNT; role++)
            reading->projection.paths[role] = find_column(
                schema, row->columns[role] ? row->columns[role] : common_columns[role], role);
        if (reading->projection.paths[row->needs])
            return true;
    }
    return false;
}
