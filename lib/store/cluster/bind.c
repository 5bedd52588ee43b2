/*
 * A bucket and a catalog carry the same random mark. With the wrong bucket every trace would look
 * damaged, and with the wrong catalog every object would look like an orphan.
 */
#include "store/cluster/cluster.h"

#include <inttypes.h>

#define MARK_OBJECT "catalog-id"
#define MARK_SECRET "catalog-id"
#define BOUND_SECRET "has-bucket"

static int read_mark(struct catalog *catalog, struct buffer *mark, bool *is_bound,
                     struct error *err)
{
    struct buffer fresh = {};

    put_format(&fresh, "%08" PRIx32 "%08" PRIx32 "\n", arc4random(), arc4random());
    catalog_begin(catalog, TO_WRITE_DURABLY);
    catalog_offer_secret(catalog, MARK_SECRET, buffer_span(&fresh));
    catalog_get_secret(catalog, MARK_SECRET, mark);
    *is_bound = catalog_get_secret(catalog, BOUND_SECRET, &fresh);
    buffer_free(&fresh);
    return catalog_end(catalog, err);
}

static void note_object(void *has_objects, const char *name)
{
    *(bool *)has_objects = true;
}

static int mark_if_empty(const struct storage *storage, struct span mark, struct error *err)
{
    bool has_objects = false;

    if (storage_list(storage, JOURNAL_FOLDER, note_object, &has_objects, err) ||
        storage_list(storage, TABLES_FOLDER, note_object, &has_objects, err))
        return -1;
    return has_objects ? fail(err, E_CONFLICT, "the store has other objects: name a new prefix")
                       : storage_put(storage, MARK_OBJECT, mark, err);
}

static int check_mark(const struct storage *storage, struct span mark, bool is_bound,
                      struct error *err)
{
    struct buffer found = {};
    int status = storage_get(storage, MARK_OBJECT, 0, mark.size, &found, err);

    if (!status && !span_equal(buffer_span(&found), mark))
        status = fail(err, E_CONFLICT, "the store belongs to another catalog");
    else if (status && err->code == E_DAMAGED)
        status = is_bound ? fail(err, E_CONFLICT, "the catalog belongs to another store")
                          : mark_if_empty(storage, mark, err);
    buffer_free(&found);
    return status;
}

int cluster_bind(struct store *store, struct error *err)
{
    struct buffer mark = {};
    bool is_bound;
    bool failed = read_mark(store->catalog, &mark, &is_bound, err) ||
                  check_mark(&store->storage, buffer_span(&mark), is_bound, err);

    buffer_free(&mark);
    if (failed)
        return -1;
    catalog_begin(store->catalog, TO_WRITE_DURABLY);
    catalog_offer_secret(store->catalog, BOUND_SECRET, span_of_string("yes"));
    catalog_update_tables(store->catalog);
    return catalog_end(store->catalog, err);
}
