/* Which boot of this machine is running. */
#pragma once

#include "base/json.h"

/* Adds "boot_id" to a trace's description, where the kernel tells it. */
void describe_boot(json_t *description);
