/*
 * Lets tests call the storage API. Usage: storage_probe ROOT URL
 * Each line of input is a call as a JSON object, and is answered by one.
 */
#include <stdio.h>

#include "base/file.h"
#include "base/json.h"
#include "store/transfers.h"

static void note_name(void *names, const char *name)
{
    json_array_append_new(names, json_string(name));
}

static int put_all(const struct storage *storage, const json_t *names, struct span content,
                   struct error *err)
{
    struct put_batch batch = {storage};
    int status = 0;

    for (size_t i = 0; i < json_array_size(names) && !status; i++)
        status = put_batch_add(&batch, json_string_value(json_array_get(names, i)), content, err);
    status = status ?: put_batch_flush(&batch, err);
    put_batch_clear(&batch);
    return status;
}

static int prefetch(const struct storage *storage, const json_t *names)
{
    ARRAY(struct wanted_byte) wanted = {};

    for (size_t i = 0; i < json_array_size(names); i++)
        array_push(&wanted)->name = json_string_value(json_array_get(names, i));
    transfers_prefetch(storage, wanted.items, wanted.count);
    free(wanted.items);
    return 0;
}

/* Content comes from the call's "file", and goes to it. */
static int run_call(const struct storage *storage, const json_t *call, json_t *names,
                    struct buffer *content, struct error *err)
{
    const char *verb = json_string_at(call, "verb"), *name = json_string_at(call, "name");
    const char *file = json_string_at(call, "file");
    int64_t offset = json_integer_at(call, "offset"), size = json_integer_at(call, "size");

    if (strcmp(verb, "put") == 0)
        return file_read(file, content, err) ||
               storage_put(storage, name, buffer_span(content), err);
    if (strcmp(verb, "put all") == 0)
        return file_read(file, content, err) ||
               put_all(storage, json_object_get(call, "names"), buffer_span(content), err);
    if (strcmp(verb, "remove all") == 0)
        return transfers_remove(storage, json_object_get(call, "names"), err);
    if (strcmp(verb, "prefetch") == 0)
        return prefetch(storage, json_object_get(call, "names"));
    if (strcmp(verb, "get") == 0)
        return storage_get(storage, name, offset, size, content, err) ||
               file_replace(file, buffer_span(content), err);
    if (strcmp(verb, "remove") == 0)
        return storage_remove(storage, name, err);
    if (strcmp(verb, "list") == 0)
        return storage_list(storage, name, note_name, names, err);
    if (strcmp(verb, "trim") != 0)
        return fail(err, E_INVALID, "%s is not a verb", verb);
    storage_trim_cache(storage, size);
    return 0;
}

int main(int argc, char **argv)
{
    struct storage storage;
    struct error err;

    if (argc != 3)
        return EXIT_FAILURE;
    bool is_open = storage_open(&storage, argv[1], argv[2], &err) == 0;

    for (json_t *call; (call = json_loadf(stdin, JSON_DISABLE_EOF_CHECK, nullptr));) {
        json_t *names = json_array(), *answer = json_pack("{so}", "names", names);
        struct buffer content = {};

        if (!is_open || run_call(&storage, call, names, &content, &err))
            json_object_set_new(answer, "error", json_from_error(&err));
        json_dumpf(answer, stdout, JSON_COMPACT);
        putchar('\n');
        fflush(stdout);
        buffer_free(&content);
        json_decref(answer);
        json_decref(call);
    }
    storage_close(&storage);
    return EXIT_SUCCESS;
}
