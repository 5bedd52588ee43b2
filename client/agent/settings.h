/* The agent's settings: its options, and a JSON file with the same names. */
#pragma once

#include "client/command.h"

/* The options come first, and so win. */
struct settings {
    struct arguments arguments;
    struct arena memory;
};

/* settings_clear() is needed even on failure. */
int settings_load(struct settings *, const struct arguments *, struct error *);
void settings_clear(struct settings *);

/* Adds one, unless the value is NULL. It keeps a copy of that. */
void settings_add(struct settings *, const char *name, const char *value);
