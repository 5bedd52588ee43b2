/* tracewelld reindex */
#include "proto/trace_id.h"
#include "server/commands.h"
#include "store/store.h"

static int discard(struct store *store, char **ids, struct error *err)
{
    struct catalog *catalog = store->catalog;

    catalog_begin(catalog, TO_WRITE_DURABLY);
    size_t count = *ids ? 0 : catalog_discard_tables(catalog, 0);

    for (; *ids; ids++, count++) {
        if (!trace_id_parse(*ids) || !catalog_discard_tables(catalog, trace_id_parse(*ids))) {
            catalog_abandon(catalog);
            return fail(err, E_NOT_FOUND, "there is no trace %s", *ids);
        }
    }
    if (catalog_end(catalog, err))
        return -1;
    printf("The %s will index %zu trace%s afresh.\n",
           store_is_shared(store) ? "cluster" : "next start", count, count == 1 ? "" : "s");
    return EXIT_SUCCESS;
}

int reindex_store(const struct settings *settings, char **ids, struct error *err)
{
    struct store *store = store_open(settings->store, STORE_TO_MEND, err);
    int status = store ? discard(store, ids, err) : -1;

    store_close(store);
    return status;
}
