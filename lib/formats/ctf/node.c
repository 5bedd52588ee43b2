#include "formats/ctf/node.h"

enum { MAX_DEPTH = 64, MAX_NODES = 1 << 20, MAX_ALIGNMENT = 1 << 20, MAX_PATH_BYTES = 4096 };

static const struct {
    const char *origin, *parent; /* of its columns */
} scopes[] = {
    {"packet-header"},
    {"packet-context", "context"},
    {"event-record-header"},
    {"event-record-common-context", "context"},
    {"event-record-specific-context", "context"},
    {"event-record-payload", "fields"},
};

/* CTF 2 states a role. TSDL goes by the name, and so does the CPU in both. */
static const struct {
    enum meaning meaning;
    enum scope_kind scope;
    const char *name, *role;
} meanings[] = {
    {MEANS_MAGIC, SCOPE_PACKET_HEADER, "magic", "packet-magic-number"},
    {MEANS_STREAM_CLASS, SCOPE_PACKET_HEADER, "stream_id", "data-stream-class-id"},
    {MEANS_STREAM, SCOPE_PACKET_HEADER, "stream_instance_id", "data-stream-id"},
    {MEANS_CLOCK, SCOPE_PACKET_CONTEXT, "timestamp_begin", "default-clock-timestamp"},
    {MEANS_END_CLOCK, SCOPE_PACKET_CONTEXT, "timestamp_end", "packet-end-default-clock-timestamp"},
    {MEANS_CONTENT_BITS, SCOPE_PACKET_CONTEXT, "content_size", "packet-content-length"},
    {MEANS_PACKET_BITS, SCOPE_PACKET_CONTEXT, "packet_size", "packet-total-length"},
    {MEANS_DISCARDED, SCOPE_PACKET_CONTEXT, "events_discarded",
     "discarded-event-record-counter-snapshot"},
    {MEANS_SEQUENCE, SCOPE_PACKET_CONTEXT, "packet_seq_num", "packet-sequence-number"},
    {MEANS_CPU, SCOPE_PACKET_CONTEXT, "cpu_id"},
    {MEANS_EVENT_CLASS, SCOPE_EVENT_HEADER, "id", "event-record-class-id"},
    {MEANS_CLOCK, SCOPE_EVENT_HEADER, "timestamp", "default-clock-timestamp"},
};

/* A field's path is its origin and the names of the members that lead to it, joined by dots. */
struct place {
    const char *path, *name;
    unsigned depth;
};

static struct node *compile(struct compiler *, json_t *class, struct place);

void compiler_clear(struct compiler *compiler)
{
    json_decref(compiler->aliases);
    json_decref(compiler->slots);
    json_decref(compiler->visible);
    arena_clear(&compiler->memory);
}

size_t compiler_slot_count(const struct compiler *compiler)
{
    return 1 + json_object_size(compiler->slots);
}

static void complain(struct compiler *compiler, bool is_wrong, const char *mistake)
{
    if (is_wrong && !compiler->mistake)
        compiler->mistake = mistake;
}

static bool is_string(const json_t *value, const char *text)
{
    return text && json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static void put_step(struct buffer *path, const char *name)
{
    put_byte(path, '.');
    for (; *name; name++)
        put_byte(path, *name == '.' ? '_' : *name);
}

static bool drop_step(struct buffer *path)
{
    const uint8_t *dot = memrchr(buffer_string(path), '.', path->size);

    path->size = dot ? (size_t)(dot - path->bytes) : path->size;
    return dot;
}

/* The class of the integer at `steps` from `start`, or NULL. A null step goes up. */
static json_t *follow(struct compiler *compiler, struct span start, json_t *steps, uint32_t *slot)
{
    struct buffer path = {};
    size_t index;
    json_t *step;

    put_span(&path, start);
    json_array_foreach (steps, index, step)
        json_is_string(step) ? put_step(&path, json_string_value(step)) : (void)drop_step(&path);
    json_t *class = json_object_get(compiler->visible, buffer_string(&path));

    *slot = json_integer_at(compiler->slots, buffer_string(&path));
    buffer_free(&path);
    return class;
}

/* TSDL searches the structures around the field, and then the scopes before it. */
static json_t *locate(struct compiler *compiler, json_t *location, struct place place,
                      uint32_t *slot)
{
    const char *origin = json_string_at(location, "origin");
    json_t *steps = json_object_get(location, "path"), *class = nullptr;
    bool searches = json_object_get(location, "search") && !origin;
    struct buffer start = {};

    put_string(&start, origin ? origin : place.path);
    if (origin)
        class = follow(compiler, buffer_span(&start), steps, slot);
    for (bool goes_up = !origin; goes_up && !class && drop_step(&start); goes_up = searches)
        class = follow(compiler, buffer_span(&start), steps, slot);
    for (size_t scope = compiler->scope; searches && !class && scope--;)
        class = follow(compiler, span_of_string(scopes[scope].origin), steps, slot);
    buffer_free(&start);
    complain(compiler, !class, "a length or a selector is not an integer that comes before it");
    return class;
}

struct ranges {
    struct range *items;
    size_t count, capacity;
};

static void add_ranges(struct ranges *ranges, json_t *pairs, struct range range)
{
    size_t index;
    json_t *pair;

    json_array_foreach (pairs, index, pair) {
        range.first = json_integer_value(json_array_get(pair, 0));
        range.last = json_integer_value(json_array_get(pair, 1));
        *array_push(ranges) = range;
    }
}

static void keep_ranges(struct compiler *compiler, struct node *node, struct ranges *ranges)
{
    node->ranges = (const void *)arena_copy(&compiler->memory, ranges->items,
                                            ranges->count * sizeof *ranges->items);
    compiler->node_count += node->range_count = ranges->count;
    free(ranges->items);
}

static enum meaning meaning_of(struct compiler *compiler, json_t *class, struct place place)
{
    size_t index;
    json_t *role;

    for (size_t i = 0; i < COUNT_OF(meanings); i++) {
        if (meanings[i].scope != compiler->scope)
            continue;
        if ((compiler->is_tsdl || !meanings[i].role) && strcmp(meanings[i].name, place.name) == 0)
            return meanings[i].meaning;
        json_array_foreach (json_object_get(class, "roles"), index, role)
            if (is_string(role, meanings[i].role))
                return meanings[i].meaning;
    }
    return json_string_at(class, "clock") && compiler->scope == SCOPE_EVENT_HEADER ? MEANS_CLOCK
                                                                                   : MEANS_NOTHING;
}

static void compile_number(struct compiler *compiler, struct node *node, json_t *class,
                           const char *type, struct place place)
{
    json_t *order = json_object_get(class, "byte-order"),
           *bit_order = json_object_get(class, "bit-order"), *pairs;
    uint64_t bits = *type == 'v' ? 64 : json_integer_at(class, "length");
    struct ranges ranges = {};
    const char *label;

    node->kind = *type == 'v' ? NODE_VARINT : strstr(type, "floating") ? NODE_REAL : NODE_INTEGER;
    node->order = !order                           ? compiler->order
                  : is_string(order, "big-endian") ? ORDER_BIG
                                                   : ORDER_LITTLE;
    node->bits = bits;
    node->is_signed = strstr(type, "-signed");
    node->is_hex = json_integer_at(class, "preferred-display-base") == 16;
    node->alignment = MAX(node->alignment, node->kind == NODE_VARINT ? 8 : 1);
    compiler->order = compiler->order || *type == 'v' ? compiler->order : node->order;
    complain(compiler, !node->order && *type != 'v', "a number has no byte order");
    complain(compiler, !bits || bits > 64 || (node->kind == NODE_REAL && bits != 32 && bits != 64),
             "a number has a size that Tracewell does not read");
    complain(compiler,
             bit_order && is_string(bit_order, "first-to-last") != (node->order == ORDER_LITTLE),
             "Tracewell does not read reversed bits");
    if (node->kind == NODE_REAL)
        return;
    if (!json_object_get(compiler->slots, place.path))
        json_object_set_new(compiler->slots, place.path,
                            json_integer((json_int_t)compiler_slot_count(compiler)));
    node->slot = json_integer_at(compiler->slots, place.path);
    json_object_set(compiler->visible, place.path, class);
    if ((node->meaning = meaning_of(compiler, class, place)))
        node->column = nullptr;
    compiler->meanings |= 1U << node->meaning;
    compiler->clock = node->meaning && json_string_at(class, "clock")
                          ? json_string_at(class, "clock")
                          : compiler->clock;
    json_object_foreach (json_object_get(class, "mappings"), label, pairs)
        add_ranges(&ranges, pairs,
                   (struct range){.label = text_new(&compiler->memory, span_of_string(label))});
    keep_ranges(compiler, node, &ranges);
}

static void compile_structure(struct compiler *compiler, struct node *node, json_t *class,
                              struct place place)
{
    struct node **link = &node->child;
    struct buffer path = {};
    size_t index;
    json_t *member;

    node->kind = NODE_STRUCTURE;
    json_array_foreach (json_object_get(class, "member-classes"), index, member) {
        const char *name = json_string_at(member, "name");

        path.size = 0;
        put_string(&path, place.path);
        put_step(&path, name = name && *name ? name : "_");
        struct node *child = compile(compiler, json_object_get(member, "field-class"),
                                     (struct place){buffer_string(&path), name, place.depth});

        node->alignment = MAX(node->alignment, child->alignment);
        *link = child;
        link = &child->next;
    }
    buffer_free(&path);
}

static void compile_array(struct compiler *compiler, struct node *node, json_t *class,
                          const char *type, struct place place)
{
    static struct node byte = {NODE_INTEGER, ORDER_LITTLE, .bits = 8, .alignment = 8};
    json_t *element = json_object_get(class, "element-field-class");

    node->length = json_integer_at(class, "length");
    if (*type == 'd')
        locate(compiler, json_object_get(class, "length-field-location"), place, &node->slot);
    node->child = strstr(type, "array")
                      ? compile(compiler, element, (struct place){place.path, "", place.depth})
                      : &byte;
    node->alignment = MAX(node->alignment, node->child->alignment);
    node->kind =
        strstr(type, "string") ||
                (json_is_true(json_object_get(element, "is-character")) && node->alignment == 8)
            ? NODE_TEXT
        : node->child->kind <= NODE_VARINT ? NODE_LIST
                                           : NODE_ARRAY;
}

/* An option stands where its variant does, under the same path. */
static void compile_choice(struct compiler *compiler, struct node *node, json_t *class,
                           struct place place)
{
    json_t *mappings = json_object_get(
        locate(compiler, json_object_get(class, "selector-field-location"), place, &node->slot),
        "mappings");
    json_t *options = json_object_get(class, "options"), *option, *pairs;
    struct ranges ranges = {};

    node->kind = options ? NODE_VARIANT : NODE_OPTIONAL;
    for (size_t i = 0; (option = options ? json_array_get(options, i) : i ? nullptr : class); i++) {
        const char *name = json_string_at(option, "name");
        struct range range = {1, UINT64_MAX,
                              .option =
                                  compile(compiler, json_object_get(option, "field-class"), place)};

        pairs = json_object_get(option, "selector-field-ranges");
        pairs = pairs || !name ? pairs : json_object_get(mappings, name);
        pairs = pairs || !name ? pairs : json_object_get(mappings, name + (*name == '_'));
        if (pairs || options)
            add_ranges(&ranges, pairs, range);
        else
            *array_push(&ranges) = range;
    }
    keep_ranges(compiler, node, &ranges);
}

static const char *column_at(struct compiler *compiler, const char *path)
{
    const char *parent = scopes[compiler->scope].parent;
    char *joined = parent ? string_format("%s%s", parent, strchrnul(path, '.')) : nullptr;
    const char *column = joined ? arena_copy(&compiler->memory, joined, strlen(joined)) : nullptr;

    free(joined);
    return column;
}

static struct node *compile(struct compiler *compiler, json_t *class, struct place place)
{
    struct node *node = arena_allocate(&compiler->memory, sizeof *node);

    class = json_is_string(class) ? json_object_get(compiler->aliases, json_string_value(class))
                                  : class;
    const char *type = json_string_at(class, "type"), *encoding = json_string_at(class, "encoding");
    uint64_t alignment =
        json_integer_at(class, "alignment") | json_integer_at(class, "minimum-alignment");

    complain(compiler, !type, "a field has no class");
    complain(compiler,
             ++place.depth > MAX_DEPTH || ++compiler->node_count > MAX_NODES ||
                 strlen(place.path) > MAX_PATH_BYTES,
             "it is too large or too deeply nested");
    complain(compiler, alignment > MAX_ALIGNMENT || (alignment & (alignment - 1)),
             "an alignment is not a small power of two");
    complain(compiler, encoding && strcmp(encoding, "utf-8") != 0,
             "Tracewell reads strings in UTF-8 only");
    if (compiler->mistake || !type)
        return node;
    node->alignment = MAX(alignment, 1);
    node->name = arena_copy(&compiler->memory, place.name, strlen(place.name));
    node->column = column_at(compiler, place.path);
    if (strstr(type, "fixed-length-") == type || strstr(type, "variable-length-") == type)
        compile_number(compiler, node, class, type, place);
    else if (strstr(type, "static-length-") == type || strstr(type, "dynamic-length-") == type)
        compile_array(compiler, node, class, type, place);
    else if (strcmp(type, "structure") == 0)
        compile_structure(compiler, node, class, place);
    else if (strcmp(type, "variant") == 0 || strcmp(type, "optional") == 0)
        compile_choice(compiler, node, class, place);
    else
        *node =
            (struct node){NODE_STRING, .alignment = 8, .name = node->name, .column = node->column};
    complain(compiler, node->kind == NODE_STRING && strcmp(type, "null-terminated-string") != 0,
             "a field's class is of an unknown type");
    return node;
}

static void line_up(struct node *node, const struct node *after)
{
    for (; node; node = node->next) {
        node->then = node->next ? node->next : after;
        for (size_t i = 0; node->kind > NODE_STRUCTURE && i < node->range_count; i++)
            if (!i || node->ranges[i].option != node->ranges[i - 1].option)
                line_up(node->ranges[i].option, node->then);
        if (node->kind == NODE_STRUCTURE && node->child) {
            line_up(node->child, node->then);
            node->then = node->child;
        }
    }
}

/* A structure is aligned as its strictest member, so its size does not depend on where it is. */
static uint64_t fixed_size(const struct node *node)
{
    uint64_t bits = 0;

    for (; node; node = node->then) {
        bits = roundup(bits, node->alignment);
        if (node->kind == NODE_INTEGER || node->kind == NODE_REAL)
            bits += node->bits;
        else if (node->kind == NODE_TEXT && !node->slot && node->length <= UINT16_MAX)
            bits += 8 * node->length;
        else if (node->kind != NODE_STRUCTURE)
            return 0;
    }
    return bits;
}

const struct node *compile_scope(struct compiler *compiler, enum scope_kind scope, json_t *class)
{
    if (!class)
        return nullptr;
    compiler->slots = compiler->slots ? compiler->slots : json_object();
    compiler->visible = compiler->visible ? compiler->visible : json_object();
    compiler->scope = scope;
    struct node *node = compile(compiler, class, (struct place){scopes[scope].origin, ""});

    complain(compiler, node->kind != NODE_STRUCTURE, "a scope is not a structure");
    if (!compiler->mistake) {
        line_up(node, nullptr);
        node->fixed_bits = fixed_size(node);
    }
    return node;
}
