/* The two sources of a profile. */
#pragma once

#include "reports/selection.h"
#include "reports/stack_table.h"

typedef int collect_fn(struct stack_table *, struct scan *, struct task_choice *, struct error *);

collect_fn collect_on_cpu, collect_off_cpu;
