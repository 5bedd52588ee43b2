#include "client/uplink/leftovers.h"

#include <sys/eventfd.h>

#include "client/output/display.h"

enum { ROUND_MS = 500, REFUSED_ROUND_MS = 30000 };

/* By now the machine is running again, so the gap ends. */
static void note_outage(struct uplink *uplink)
{
    const json_t *clock =
        json_object_get(uplink_notes(uplink), "clock") ?: uplink_description(uplink);
    json_t *offset = json_object_get(clock, "wall_offset_ns");
    int64_t from = uplink_watermark(uplink);
    int64_t now = clock_now_ns(CLOCK_REALTIME) + uplink_egress(uplink)->clock_offset_ns -
                  json_integer_value(offset);

    uplink_note_loss(uplink, (struct loss){LOSS_AGENT_DOWN, nullptr, from,
                                           offset && now > from ? now : TIME_UNKNOWN});
}

static int deliver(struct uplink *uplink, struct error *err)
{
    if (uplink_drain(uplink, 0, err))
        return -1;
    if (uplink_has_ended(uplink))
        return 0;
    note_outage(uplink);
    return uplink_close(uplink, err);
}

int leftovers_deliver(struct egress *egress, struct error *err)
{
    json_t *names = egress->spool ? spool_list(egress->spool) : nullptr, *name;
    size_t index;
    int status = 0;

    json_array_foreach (names, index, name) {
        struct uplink *uplink = status ? nullptr : uplink_resume(egress, json_string_value(name));

        if (uplink && (status = deliver(uplink, err)) && uplink_is_hopeless(uplink)) {
            notice("warning: the rest of a spooled trace is dropped: %s", err->message);
            status = 0;
        }
        uplink_free(uplink);
    }
    json_decref(names);
    return status;
}

static void *keep_delivering(void *egress)
{
    struct error err;
    bool failed;

    do {
        if ((failed = leftovers_deliver(egress, &err)) && !egress_is_quitting(egress, 0))
            notice("warning: spooled traces wait: %s", err.message);
    } while (!egress_is_quitting(egress, failed ? REFUSED_ROUND_MS : ROUND_MS));
    return nullptr;
}

int porter_start(struct porter *porter, struct egress *egress, struct error *err)
{
    if (pthread_create(&porter->thread, nullptr, keep_delivering, egress))
        return fail(err, E_LIMIT, "there are too many threads");
    porter->egress = egress;
    return 0;
}

void porter_stop(struct porter *porter)
{
    if (!porter->egress)
        return;
    eventfd_write(porter->egress->quit_fd, 1);
    pthread_join(porter->thread, nullptr);
}
