/* Taking possession of a data directory. */
#pragma once

#include "base/error.h"

/* Creates it if need be, with that folder in it. Returns a descriptor that holds a lock, or -1. */
int directory_take(const char *root, const char *folder, struct error *);
