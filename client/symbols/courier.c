#include "client/symbols/courier.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "client/symbols/locate.h"
#include "client/uplink/uplink.h"
#include "pack/packer.h"

/* Each binary that waits holds a descriptor. */
enum { MAX_WAITING = 512 };

struct parcel {
    struct symbol_key key;
    struct elf_file file;
    char *path;
    struct buffer content;
};

struct courier {
    struct egress *egress, own_egress;
    struct uplink *uplink; /* once there has been something to send */
    pthread_t thread;
    struct parcel ring[MAX_WAITING]; /* one without a key ends the thread */
    size_t added;
    sem_t filled, vacant;
    bool failed;
    struct error failure;
};

/* The OPEN's key tells a better or longer version of a set from the one that the server has. */
static int deliver(struct courier *courier, struct parcel *parcel, struct error *err)
{
    struct elf_file debug = {};
    char grades[3] = "";

    if (parcel->file.elf) {
        locate_debug_file(&debug, &parcel->file, parcel->path);
        elf_file_grades(&parcel->file, &debug, grades);
    }
    json_t *description = json_pack(
        "{ss so}", "symbols", parcel->key.text, "key",
        json_sprintf("symbols:%s:%s:%zu", parcel->key.text, grades, parcel->content.size));
    int status = courier->uplink ? uplink_reopen(courier->uplink, description, err)
                 : (courier->uplink = uplink_open_through(courier->egress, description, err)) ? 0
                                                                                              : -1;
    struct uplink *uplink = courier->uplink;

    if (!status && !json_is_true(json_object_get(uplink_opened(uplink), "closed"))) {
        if (parcel->file.elf)
            elf_file_extract(&parcel->file, &debug, &parcel->content);
        uplink_put_stream(uplink, (struct stream_label){FILE_STREAM, CONTENT_FILE}, &(uint64_t){},
                          buffer_span(&parcel->content));
        status = uplink_close(uplink, err);
    }
    json_decref(description);
    elf_file_close(&debug);
    return status;
}

static void *work(void *context)
{
    struct courier *courier = context;

    for (size_t taken = 0;; taken++) {
        struct parcel *parcel = &courier->ring[taken % MAX_WAITING];

        TEMP_FAILURE_RETRY(sem_wait(&courier->filled));
        if (!*parcel->key.text)
            return nullptr;
        courier->failed = courier->failed || deliver(courier, parcel, &courier->failure);
        elf_file_close(&parcel->file);
        buffer_free(&parcel->content);
        free(parcel->path);
        sem_post(&courier->vacant);
    }
}

struct courier *courier_new(const struct remote *remote)
{
    struct courier *courier = allocate(1, sizeof *courier);

    courier->own_egress.remote = remote;
    courier->egress = &courier->own_egress;
    sem_init(&courier->filled, 0, 0);
    sem_init(&courier->vacant, 0, MAX_WAITING);
    return allocated(pthread_create(&courier->thread, nullptr, work, courier) ? nullptr : courier);
}

void courier_join(struct courier *courier, struct egress *egress)
{
    courier->egress = egress;
}

static void add(struct courier *courier, struct parcel parcel)
{
    TEMP_FAILURE_RETRY(sem_wait(&courier->vacant));
    courier->ring[courier->added++ % MAX_WAITING] = parcel;
    sem_post(&courier->filled);
}

void courier_send_binary(struct courier *courier, const struct symbol_key *key,
                         struct elf_file *file, const char *path)
{
    add(courier, (struct parcel){*key, *file, string_copy(path)});
    *file = (struct elf_file){};
}

void courier_send_text(struct courier *courier, const struct symbol_key *key, struct buffer *text)
{
    add(courier, (struct parcel){*key, .content = *text});
    *text = (struct buffer){};
}

int courier_finish(struct courier *courier, struct error *err)
{
    add(courier, (struct parcel){});
    pthread_join(courier->thread, nullptr);
    int status =
        courier->failed ? (*err = courier->failure, fail_within(err, "sending symbols")) : 0;

    uplink_free(courier->uplink);
    sem_destroy(&courier->filled);
    sem_destroy(&courier->vacant);
    free(courier);
    return status;
}
