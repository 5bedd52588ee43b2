#include "server/cluster/secrets.h"

#include <errno.h>

#include "base/file.h"
#include "server/access/identity.h"
#include "store/cluster/members.h"

int secrets_offer(struct catalog *catalog, const char *directory, struct error *err)
{
    int status = 0;

    for (const char *const *name = identity_files; *name && !status; name++) {
        char *path = string_format("%s/%s", directory, *name);
        struct buffer content = {};

        if (file_read(path, &content, err) == 0)
            catalog_offer_secret(catalog, *name, buffer_span(&content));
        else if (errno != ENOENT)
            status = -1;
        buffer_free(&content);
        free(path);
    }
    return status;
}

bool secrets_exist(struct catalog *catalog)
{
    struct buffer token = {};
    bool exist = catalog_get_secret(catalog, ADMIN_TOKEN_FILE, &token);

    buffer_free(&token);
    return exist;
}

static int adopt(struct store *store, const char *name, struct error *err)
{
    char *path = storage_path(&store->storage, name);
    struct buffer content = {};
    bool failed = catalog_get_secret(store->catalog, name, &content) &&
                  (file_make_parents(path, err) || file_replace(path, buffer_span(&content), err));

    buffer_free(&content);
    free(path);
    return failed ? -1 : 0;
}

int secrets_share(struct store *store, struct error *err)
{
    catalog_begin(store->catalog, TO_WRITE_DURABLY);
    int status = secrets_offer(store->catalog, store->storage.root, err);

    for (const char *const *name = identity_files; *name && !status; name++)
        status = adopt(store, *name, err);
    if (status)
        catalog_abandon(store->catalog);
    return status ? -1 : catalog_end(store->catalog, err);
}
