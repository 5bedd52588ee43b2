#include "server/account.h"

#include <inttypes.h>

#include "base/clock.h"

/* A project that has been quiet may send this long's worth at once. */
static constexpr int64_t BURST_NS = NS_PER_S;

struct account *account_of(struct server *server, const char *project)
{
    struct account *account;

    LIST_FOREACH (account, &server->accounts, link)
        if (strcmp(account->limits.project.name, project) == 0)
            return account;
    account = allocate(1, sizeof *account);
    account->limits = settings_of_project(server->settings, project);
    LIST_INSERT_HEAD(&server->accounts, account, link);
    return account;
}

void accounts_close(struct server *server)
{
    for (struct account *account = LIST_FIRST(&server->accounts), *next; account; account = next) {
        next = LIST_NEXT(account, link);
        free(account);
    }
}

int accounts_measure(struct server *server, int64_t *total_bytes, struct error *err)
{
    struct usages usages = {};
    struct account *account;
    int status = store_measure(server->store, &usages, total_bytes, err);

    if (!status) {
        LIST_FOREACH (account, &server->accounts, link)
            account->stored_bytes = 0;
        array_each (usage, &usages)
            account_of(server, usage->project.name)->stored_bytes =
                usage->journal_bytes + usage->table_bytes;
    }
    free(usages.items);
    return status;
}

int account_check_room(const struct server *server, const struct account *account,
                       struct error *err)
{
    const struct project_limits *limits = &account->limits;

    if (server->free_bytes < server->settings->min_free_bytes)
        return fail(err, E_NO_SPACE,
                    "the server's disk is nearly full (%" PRId64
                    " MiB free, and min-free is %" PRId64 "): delete traces or make room",
                    server->free_bytes >> 20, server->settings->min_free_bytes >> 20);
    if (limits->quota_bytes && account->stored_bytes >= limits->quota_bytes)
        return fail(
            err, E_NO_SPACE,
            "the project \"%s\" has used up its quota of %.4g MiB: delete some of its traces",
            limits->project.name, (double)limits->quota_bytes / MIB);
    return 0;
}

void account_charge(struct account *account, size_t size_bytes)
{
    account->stored_bytes += (int64_t)size_bytes;
    account->received_bytes += (int64_t)size_bytes;
    if (account->limits.rate_bytes)
        account->paid_until_ns = MAX(account->paid_until_ns, clock_now_ns(CLOCK_MONOTONIC)) +
                                 (int64_t)size_bytes * NS_PER_S / account->limits.rate_bytes;
}

int64_t account_delay_ms(const struct account *account)
{
    if (!account->limits.rate_bytes)
        return 0;
    return MAX(account->paid_until_ns - BURST_NS - clock_now_ns(CLOCK_MONOTONIC), 0) / NS_PER_MS;
}
