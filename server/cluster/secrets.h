/* A cluster has one CA and one admin token. The catalog keeps them, and each server has a copy. */
#pragma once

#include "store/store.h"

/* Within a transaction: offers the catalog those that a data directory has. */
int secrets_offer(struct catalog *, const char *directory, struct error *);

/* Within a transaction: whether any server has made its offer. */
bool secrets_exist(struct catalog *);

/* Offers the data directory's, and then replaces them with those that the catalog has. */
int secrets_share(struct store *, struct error *);
