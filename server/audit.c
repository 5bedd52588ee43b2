#include "server/audit.h"

#include "base/clock.h"
#include "base/log.h"

void audit_record(struct server *server, const char *project, json_t *entry)
{
    struct catalog *catalog = server->store->catalog;
    json_t *whole =
        json_pack("{so ss}", "time", json_time(clock_now_ns(CLOCK_REALTIME)), "project", project);
    struct buffer text = {0};
    struct error err;

    json_object_update_new(whole, entry);
    put_json(&text, whole, false);
    log_info("audit: %s", buffer_string(&text));
    catalog_begin(catalog, true);
    catalog_add_audit_entry(catalog, project, whole);
    if (catalog_end(catalog, &err))
        log_error("writing the audit log", &err);
    buffer_free(&text);
    json_decref(whole);
}
