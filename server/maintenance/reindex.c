/* tracewelld reindex */
#include "proto/trace_id.h"
#include "server/commands.h"
#include "store/store.h"

static int discard(struct catalog *catalog, char **ids, struct error *err)
{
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
    printf("The next start will index %zu trace%s afresh.\n", count, count == 1 ? "" : "s");
    return EXIT_SUCCESS;
}

/* Opening it to read comes first, since a writer would make a store of a mistyped directory. */
int reindex_store(const struct settings *settings, char **ids, struct error *err)
{
    struct store *reader = store_open(settings->directory, false, err);

    store_close(reader);
    struct store *store = reader ? store_open(settings->directory, true, err) : NULL;
    int status = store ? discard(store->catalog, ids, err) : -1;

    store_close(store);
    return status;
}
