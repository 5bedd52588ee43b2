#include "store/transfers.h"

#include <pthread.h>
#include <stdatomic.h>

#include "store/cache.h"

enum {
    MAX_AT_ONCE = 16,
    STACK_BYTES = 512 << 10, /* stacks count against a worker's memory */
    BATCH_BYTES = 8 << 20,
};

/* Runs a function for each index, until one fails. */
struct errand {
    int (*run)(const struct errand *, size_t index, struct error *);
    const struct storage *storage;
    const void *items;
    size_t count;
    struct error *err;
    atomic_size_t next;
    atomic_bool has_failed;
};

static void *work(void *context)
{
    struct errand *errand = context;
    struct error err;

    for (size_t index; !errand->has_failed && (index = errand->next++) < errand->count;)
        if (errand->run(errand, index, &err) && !atomic_exchange(&errand->has_failed, true))
            *errand->err = err;
    return nullptr;
}

static int run_errand(struct errand *errand)
{
    pthread_t threads[MAX_AT_ONCE - 1];
    pthread_attr_t attributes;
    size_t started = 0;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    while (started + 1 < MIN(errand->count, MAX_AT_ONCE) &&
           pthread_create(&threads[started], &attributes, work, errand) == 0)
        started++;
    pthread_attr_destroy(&attributes);
    work(errand);
    while (started)
        pthread_join(threads[--started], nullptr);
    return errand->has_failed ? -1 : 0;
}

static int fetch(const struct errand *errand, size_t index, struct error *err)
{
    const struct wanted_byte *wanted = (const struct wanted_byte *)errand->items + index;
    struct buffer byte = {};
    int status = storage_get(errand->storage, wanted->name, wanted->offset, 1, &byte, err);

    buffer_free(&byte);
    return status;
}

void transfers_prefetch(const struct storage *storage, const struct wanted_byte *wanted,
                        size_t count)
{
    ARRAY(struct wanted_byte) missing = {};
    struct error ignored;

    if (!storage->bucket)
        return;
    for (size_t i = 0; i < count; i++)
        if (!cache_has(storage, wanted[i].name, wanted[i].offset))
            *array_push(&missing) = wanted[i];
    run_errand(&(struct errand){fetch, storage, missing.items, missing.count, &ignored});
    free(missing.items);
}

static int remove_one(const struct errand *errand, size_t index, struct error *err)
{
    return storage_remove(errand->storage, json_string_value(json_array_get(errand->items, index)),
                          err);
}

int transfers_remove(const struct storage *storage, const json_t *names, struct error *err)
{
    return run_errand(&(struct errand){remove_one, storage, names, json_array_size(names), err});
}

int put_batch_add(struct put_batch *batch, const char *name, struct span content, struct error *err)
{
    if (!batch->storage->bucket || content.size >= BATCH_BYTES / 2)
        return storage_put(batch->storage, name, content, err);
    struct waiting_object *object = array_push(&batch->objects);

    object->name = string_copy(name);
    put_span(&object->content, content);
    return (batch->size_bytes += content.size) < BATCH_BYTES ? 0 : put_batch_flush(batch, err);
}

static int put(const struct errand *errand, size_t index, struct error *err)
{
    const struct waiting_object *object = (const struct waiting_object *)errand->items + index;

    return storage_put(errand->storage, object->name, buffer_span(&object->content), err);
}

int put_batch_flush(struct put_batch *batch, struct error *err)
{
    int status = run_errand(
        &(struct errand){put, batch->storage, batch->objects.items, batch->objects.count, err});

    put_batch_clear(batch);
    return status;
}

void put_batch_clear(struct put_batch *batch)
{
    array_each (object, &batch->objects) {
        free(object->name);
        buffer_free(&object->content);
    }
    free(batch->objects.items);
    *batch = (struct put_batch){batch->storage};
}
