/* What each project may send: its quota and its rate, and the room on the disk. */
#pragma once

#include "server/server.h"

struct account {
    struct project_limits limits;
    int64_t stored_bytes;   /* as last measured, and what has come since */
    int64_t received_bytes; /* since the start */
    int64_t paid_until_ns;  /* when the rate will have caught up with what it has sent */
    LIST_ENTRY(account) link;
};

/* It lasts until accounts_close(). */
struct account *account_of(struct server *, const char *project);
void accounts_close(struct server *);

/* Brings every account's stored_bytes up to date, and tells the size of the whole store. */
int accounts_measure(struct server *, int64_t *total_bytes, struct error *);

/* Fails with E_NO_SPACE if the project may store no more. */
int account_check_room(const struct server *, const struct account *, struct error *);

void account_charge(struct account *, size_t size_bytes);

/* How long its senders must wait to keep to its rate, or 0. */
int64_t account_delay_ms(const struct account *);
