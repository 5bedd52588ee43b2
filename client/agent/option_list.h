/* The agent's settings: its options, and a file of NAME = VALUE lines with the same names. */
#pragma once

#include "client/cli/command.h"

struct option_list {
    struct arguments arguments;
    struct arena memory;
};

/* option_list_clear() is needed even on failure. */
int option_list_load(struct option_list *, const struct arguments *, struct error *);
void option_list_clear(struct option_list *);

/* Adds one, unless the value is NULL. It keeps a copy of that. */
void option_list_add(struct option_list *, const char *name, const char *value);
