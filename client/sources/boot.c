#include "client/sources/boot.h"

#include "base/file.h"

void describe_boot(json_t *description)
{
    struct buffer boot = {};
    struct error ignored;

    if (file_read("/proc/sys/kernel/random/boot_id", &boot, &ignored) == 0 && boot.size)
        json_object_set_new(description, "boot_id", json_text(span_of(boot.bytes, boot.size - 1)));
    buffer_free(&boot);
}
