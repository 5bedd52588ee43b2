#include "server/access/audit.h"

#include "base/clock.h"
#include "base/log.h"

void audit_record(struct server *server, const char *project, bool durable, json_t *entry)
{
    struct catalog *catalog = server->store->catalog;
    json_t *whole =
        json_pack("{so ss}", "time", json_time(clock_now_ns(CLOCK_REALTIME)), "project", project);
    struct error err;

    json_object_update_new(whole, entry);
    log_event("audit", json_incref(whole));
    catalog_begin(catalog, durable ? TO_WRITE_DURABLY : TO_WRITE);
    catalog_add_audit_entry(catalog, project, whole);
    if (catalog_end(catalog, &err))
        log_error("writing the audit log", &err);
    json_decref(whole);
}
