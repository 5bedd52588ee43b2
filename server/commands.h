/* What tracewelld can be told to do. Each returns an exit status, or -1 with an error. */
#pragma once

#include "server/settings.h"

typedef int server_command_fn(const struct settings *, char **operands, struct error *);

server_command_fn serve, verify_store, reindex_store, back_up_store, migrate_store;
