#include "formats/ftrace/container.h"

enum { ID_DIGITS = 64, SHORT_ID_DIGITS = 12 };

/* "ID", or with systemd "RUNTIME-ID.scope". A container's monitor, conmon, runs outside it. */
static struct span id_in(struct span component)
{
    const char *start = (const char *)component.bytes;
    const char *dash = memrchr(start, '-', component.size), *id = dash ? dash + 1 : start;
    bool is_id = strspn(id, "0123456789abcdef") == ID_DIGITS &&
                 !memmem(start, component.size, "conmon", strlen("conmon"));

    return span_of(id, is_id ? SHORT_ID_DIGITS : 0);
}

struct span container_of_cgroup(const char *path)
{
    const struct span lxc = span_of_string("lxc.payload.");

    for (size_t size; *path; path += size + (path[size] == '/')) {
        struct span component = span_of(path, size = strcspn(path, "/")), id = id_in(component);

        if (span_starts_with(component, lxc))
            return span_of(path + lxc.size, size - lxc.size);
        if (id.size)
            return id;
    }
    return span_of("", 0);
}
