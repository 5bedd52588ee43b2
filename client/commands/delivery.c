#include "client/commands/delivery.h"

#include <inttypes.h>
#include <stdio.h>

#include "client/output/display.h"
#include "client/output/progress.h"

int print_delivery(const struct api *api, const json_t *trace, struct error *err)
{
    const char *cause = json_string_at(trace, "error");
    struct buffer line = {};

    progress_clear();
    if (argument(api->arguments, "json")) {
        print_json(api->arguments, trace);
    } else if (!cause) {
        put_plainly(&line, json_object_get(trace, "id"));
        put_string(&line, "  ");
        put_plainly(&line, json_object_get(trace, "name"));
        put_format(&line, "  %" PRId64 " events", json_integer_at(trace, "events"));
        put_format(&line, "  " TRACE_PAGE_FORMAT, api->remote.url,
                   trace_id_parse(json_string_at(trace, "id")));
        puts(buffer_string(&line));
    }
    buffer_free(&line);
    notice_loss(json_object_get(trace, "loss"));
    return cause ? fail(err, E_BAD_CAPTURE, "%s (kept as trace %s)", cause,
                        json_string_at(trace, "id"))
                 : 0;
}
