/* The audit log: who changed or took what. */
#pragma once

#include "server/server.h"

/*
 * Takes the entry, adds the time and the project, and stores it. It also goes to the log,
 * where it survives a catalog that cannot be written.
 */
void audit_record(struct server *, const char *project, bool durable, json_t *entry);
