/*
 * Runs, waits and time off the CPU.
 *
 * A recording of some tasks only has the others' switches now and then. That shows when a task
 * leaves a CPU that another was last seen to enter. Both are then partly traced, and nothing is
 * concluded about them across a time in which switches went unseen. Where that is common, nothing
 * is concluded about any task until it is known to be one of those that were chosen.
 */
#include "reports/pairing.h"

/* A recording of all tasks lacks a switch now and then too, but far more rarely than one in this.
 */
enum { SELECTIVE_FROM_ONE_IN = 50 };

static void note_unseen_switch(struct pairing *pairing, struct cpu_state *cpu,
                               const struct kernel_event *event)
{
    struct interval *run = &cpu->run.interval;
    bool is_lost = gaps_between(&pairing->gaps, run->begin, event->ts, event->cpu);

    cpu->run.is_broken = true;
    pairing_abandon(pairing, &cpu->run, event->ts);
    if (is_lost)
        return;
    struct task_state *leaver = pairing_task(pairing, event->task.tid);

    pairing_task(pairing, run->task.tid)->is_partly_traced = true;
    cpu->is_partly_traced = leaver->is_partly_traced = true;
    leaver->wait.is_broken = leaver->off_cpu.is_broken = true;
    pairing->unseen_switch_ts = event->ts;
    pairing->unseen_switches++;

    run->task = event->task; /* whose run has no beginning */
    run->passes = event->passes;
    pairing_deliver(pairing, run, false);
}

static void change_run(struct pairing *pairing, struct cpu_state *cpu,
                       const struct kernel_event *event)
{
    struct interval *run = &cpu->run.interval;

    if (!cpu->run.is_open) {
        struct interval *first = pairing_begin(pairing, &cpu->first_run, INTERVAL_RUN, event);

        first->begin = pairing->window.from;
        first->end = event->ts;
        first->priority = event->priority;
        cpu->first_run.is_open =
            !gaps_between(&pairing->gaps, first->begin, first->end, event->cpu);
        if (pairing->sink->guesses_first_runs)
            pairing_deliver(pairing, first, cpu->first_run.is_open);
    } else if (run->task.tid != event->task.tid) {
        note_unseen_switch(pairing, cpu, event);
    }
    run->task = event->task; /* by its last name, after any exec */
    run->letter = event->letter;
    pairing_end(pairing, &cpu->run, event);

    pairing_begin(pairing, &cpu->run, INTERVAL_RUN, event);
    run->task = event->other;
    run->priority = event->other_priority;
    run->passes = !pairing->has_filter;
    run->letter = 0;
}

static const struct text *keep_stack(struct pairing *pairing, const struct kernel_event *event)
{
    return event->stack ? text_intern(pairing->sink->texts, text_span(event->stack)) : nullptr;
}

static void leave(struct pairing *pairing, struct task_state *task,
                  const struct kernel_event *event)
{
    pairing_abandon(pairing, &task->wait, event->ts);
    pairing_abandon(pairing, &task->off_cpu, event->ts);
    if (event->letter == 'X') { /* its id may be given to another */
        *task = (struct task_state){};
        return;
    }
    if (pairing->sink->kinds & KIND_BIT(INTERVAL_OFF_CPU))
        pairing_begin(pairing, &task->off_cpu, INTERVAL_OFF_CPU, event)->stack =
            keep_stack(pairing, event);
    if (event->letter == 'R') {
        struct interval *wait = pairing_begin(pairing, &task->wait, INTERVAL_WAIT, event);

        wait->other = event->other;
        wait->passes = false;
    }
}

static bool may_have_run_unseen(const struct pairing *pairing, const struct task_state *task,
                                const struct interval *absence)
{
    return task->is_partly_traced && pairing->unseen_switch_ts > absence->begin;
}

static bool may_be_unchosen(const struct pairing *pairing, const struct task_state *task)
{
    return !task->is_chosen && pairing->unseen_switches * SELECTIVE_FROM_ONE_IN > pairing->switches;
}

/* A switch is recorded for the sake of one of its two tasks, and that is never the idle one. */
static void note_chosen(struct task_state *task, const struct task_state *other)
{
    if (task && (!other || other->is_partly_traced))
        task->is_chosen = true;
}

static void end_absence(struct pairing *pairing, const struct task_state *task,
                        struct pending *absence, const struct kernel_event *event)
{
    if (!absence->is_open)
        return;
    absence->interval.task = event->other;
    absence->is_broken =
        may_be_unchosen(pairing, task) || may_have_run_unseen(pairing, task, &absence->interval);
    pairing_end(pairing, absence, event);
}

static struct task_state *unless_idle(struct pairing *pairing, int32_t tid)
{
    return tid > 0 ? pairing_task(pairing, tid) : nullptr;
}

void pair_switch(struct pairing *pairing, const struct kernel_event *event)
{
    if (event->cpu == NOT_RECORDED)
        return;
    struct cpu_state *cpu = pairing_cpu(pairing, event->cpu);
    bool was_expected = cpu->run.is_open && cpu->run.interval.task.tid == event->task.tid;

    change_run(pairing, cpu, event);
    cpu->leaver = was_expected ? cpu->runner : unless_idle(pairing, event->task.tid);
    cpu->runner = unless_idle(pairing, event->other.tid);
    pairing->switches++;
    note_chosen(cpu->leaver, cpu->runner);
    note_chosen(cpu->runner, cpu->leaver);
    if (cpu->leaver)
        leave(pairing, cpu->leaver, event);
    if (cpu->runner) {
        end_absence(pairing, cpu->runner, &cpu->runner->wait, event);
        end_absence(pairing, cpu->runner, &cpu->runner->off_cpu, event);
    }
}

/* Of a waking and its wakeup the first counts. If the task is still running, leave() undoes it. */
void pair_wakeup(struct pairing *pairing, const struct kernel_event *event)
{
    struct task_state *task = pairing_task(pairing, event->other.tid);
    struct interval *wait = &task->wait.interval;

    if (event->other.tid <= 0)
        return;
    if (task->wait.is_open && !may_have_run_unseen(pairing, task, wait) &&
        !gaps_between(&pairing->gaps, wait->begin, event->ts, CPU_ANY)) {
        wait->passes |= event->passes;
        return;
    }
    pairing_begin(pairing, &task->wait, INTERVAL_WAIT, event);
    wait->task = event->other;
    wait->other = event->task;
    wait->letter = 'W';
}

void pair_stack(struct pairing *pairing, const struct kernel_event *event)
{
    struct cpu_state *cpu = pairing_cpu(pairing, event->cpu);
    struct interval *off_cpu = cpu->leaver ? &cpu->leaver->off_cpu.interval : nullptr;

    if (!off_cpu || off_cpu->task.tid != event->task.tid || off_cpu->outer_stack)
        cpu->leaver = nullptr;
    else if (event->kind == KERNEL_STACK && !off_cpu->stack)
        off_cpu->stack = keep_stack(pairing, event);
    else if (event->kind == KERNEL_USER_STACK)
        off_cpu->outer_stack = keep_stack(pairing, event);
}

void pair_outer_runs(struct pairing *pairing)
{
    array_each (cpu, &pairing->cpus) {
        struct interval *last = &cpu->run.interval;

        if (!cpu->run.is_open || cpu->is_partly_traced)
            continue;
        last->end = pairing->window.to;
        if (!pairing->sink->guesses_first_runs)
            pairing_deliver(pairing, &cpu->first_run.interval, cpu->first_run.is_open);
        pairing_deliver(pairing, last,
                        !gaps_between(&pairing->gaps, last->begin, last->end, last->cpu));
    }
}
