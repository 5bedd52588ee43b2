#include "formats/ltt/marker.h"

#include <ctype.h>

struct conversion {
    char letter; /* or 0 */
    unsigned size;
    bool is_network_order;
};

/* After a # or a %. Only after a # do digits give the size. */
static struct conversion read_conversion(const char **text, struct marker_sizes sizes)
{
    bool is_stored = *(*text)++ == '#';
    struct conversion found = {.size = sizes.of_int};

    for (char previous = 0, c;
         (c = **text) && (isalnum((unsigned char)c) || (!is_stored && strchr("-+#.", c)));
         previous = c) {
        ++*text;
        if (strchr("diuoxXcps", c)) {
            found.letter = c;
            found.size = c == 'c' ? 1 : c == 'p' ? sizes.of_pointer : found.size;
            break;
        }
        found.is_network_order |= c == 'n';
        found.size = is_stored && strchr("1248", c)              ? (unsigned)c - '0'
                     : c == 'h'                                  ? 2
                     : c == 'L' || (c == 'l' && previous == 'l') ? 8
                     : c == 'l'                                  ? sizes.of_long
                     : strchr("zZt", c)                          ? sizes.of_size
                                                                 : found.size;
    }
    return found;
}

static json_t *class_of(struct conversion stored, char printed, struct marker_sizes sizes)
{
    if (stored.letter == 's')
        return json_pack("{ss}", "type", "null-terminated-string");
    return json_pack("{ss si si si ss*}", "type",
                     strchr("di", stored.letter) ? "fixed-length-signed-integer"
                                                 : "fixed-length-unsigned-integer",
                     "length", 8 * stored.size, "alignment",
                     8 * MAX(MIN(stored.size, sizes.alignment), 1), "preferred-display-base",
                     printed && strchr("xXp", printed) ? 16 : 10, "byte-order",
                     stored.is_network_order ? "big-endian" : nullptr);
}

json_t *marker_field_class(const char *format, struct marker_sizes sizes)
{
    json_t *members = json_array();
    struct span name = span_of("", 0);

    while (*format) {
        size_t size = strcspn(format, " #%");

        if (size || *format == ' ' || format[0] == format[1]) {
            name = size ? span_of(format, size) : name;
            format += size ? size : *format == ' ' ? 1 : 2;
            continue;
        }
        struct conversion stored =
            *format == '#' ? read_conversion(&format, sizes) : (struct conversion){};
        struct conversion printed = *format == '%' ? read_conversion(&format, sizes) : stored;

        if (stored.letter || printed.letter)
            json_array_append_new(
                members,
                json_pack("{so so}", "name",
                          name.size ? json_text(name)
                                    : json_sprintf("field%zu", json_array_size(members)),
                          "field-class",
                          class_of(stored.letter ? stored : printed, printed.letter, sizes)));
        name.size = 0;
    }
    return json_pack("{ss so}", "type", "structure", "member-classes", members);
}
