/* One ftrace event's format text, which is the first part, and payloads to print by it. */
#include "formats/ftrace/print.h"
#include "tests/fuzz/fuzz.h"

void fuzz_event_format(struct span input)
{
    struct reader parts = reader_over(input, ORDER_UNKNOWN);
    struct kernel kernel = {input.size & 1 ? ORDER_BIG : ORDER_LITTLE, input.size & 2 ? 4 : 8};
    struct buffer text = {};
    size_t position = 0;

    kernel_add_format(&kernel, input.size & 4 ? "ftrace" : "sched", read_part(&parts));
    const struct map_entry *format = map_next(&kernel.formats, &position);
    const struct event_type *type = kernel_type(&kernel, format ? format->key : 0);

    while (parts.left)
        print_event(&kernel, type, read_part(&parts), &text);
    buffer_free(&text);
    kernel_clear(&kernel);
}
