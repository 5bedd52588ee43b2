#include "formats/ctf/tsdl.h"

#include "formats/ctf/tsdl_lexer.h"

enum { MAX_DEPTH = 64 };

struct parser {
    struct lexer lexer;
    json_t *names; /* the types in scope, by "NAME" or "struct NAME" and so on */
    json_t *fragments, *trace, *environment;
    unsigned depth;
};

/* Each dynamic scope: its key in a block, the start of a path into it, and its name in CTF 2. */
static const struct scope {
    const char *block, *key, *prefix, *origin, *member;
} scopes[] = {
    {"trace", "packet.header", "trace.packet.header.", "packet-header",
     "packet-header-field-class"},
    {"stream", "packet.context", "stream.packet.context.", "packet-context",
     "packet-context-field-class"},
    {"stream", "event.header", "stream.event.header.", "event-record-header",
     "event-record-header-field-class"},
    {"stream", "event.context", "stream.event.context.", "event-record-common-context",
     "event-record-common-context-field-class"},
    {"event", "context", "event.context.", "event-record-specific-context",
     "specific-context-field-class"},
    {"event", "fields", "event.fields.", "event-record-payload", "payload-field-class"},
};

static json_t *parse_type(struct parser *, bool before_name);
static bool parse_naming(struct parser *);

static const char *string_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

static bool is_one_of(const json_t *value, const char *words)
{
    size_t size = strlen(string_of(value));

    for (const char *word = words; size && word; word = strchr(word, ' '), word += word != nullptr)
        if (strncasecmp(word, string_of(value), size) == 0 && word[size] <= ' ')
            return true;
    return false;
}

static bool is_true(const json_t *value)
{
    return json_integer_value(value) || is_one_of(value, "true");
}

static const char *byte_order_of(const json_t *block)
{
    const json_t *order = json_object_get(block, "byte_order");

    return is_one_of(order, "le")           ? "little-endian"
           : is_one_of(order, "be network") ? "big-endian"
                                            : nullptr;
}

/* One underscore in front only keeps a name apart from the keywords. */
static json_t *plain_name(const char *name, size_t size)
{
    return json_stringn(name + (*name == '_'), size - (size && *name == '_'));
}

static json_t *location_of(const char *path)
{
    json_t *steps = json_array(), *location = json_pack("{so sb}", "path", steps, "search", true);

    for (const struct scope *scope = scopes; scope < scopes + COUNT_OF(scopes); scope++) {
        if (strncmp(path, scope->prefix, strlen(scope->prefix)) == 0) {
            json_object_set_new(location, "origin", json_string(scope->origin));
            path += strlen(scope->prefix);
            break;
        }
    }
    for (size_t size; *path; path += size + (path[size] == '.'))
        json_array_append_new(steps, plain_name(path, size = strcspn(path, ".")));
    return location;
}

/* Returns what close_scope() needs. */
static json_t *open_scope(struct parser *parser)
{
    json_t *outer = parser->names;

    lexer_expect(&parser->lexer, "{");
    parser->names = json_copy(outer);
    if (++parser->depth > MAX_DEPTH)
        lexer_fail(&parser->lexer, "it is nested too deeply");
    return outer;
}

static bool close_scope(struct parser *parser, json_t *outer)
{
    if (parser->lexer.kind && !lexer_is_at(&parser->lexer, "}"))
        return false;
    lexer_expect(&parser->lexer, "}");
    json_decref(parser->names);
    parser->names = outer;
    parser->depth--;
    return true;
}

/* { key = value; key := type; } */
static json_t *parse_block(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    json_t *block = json_object();

    for (json_t *outer = open_scope(parser); !close_scope(parser, outer);
         lexer_expect(lexer, ";")) {
        if (parse_naming(parser))
            continue;
        json_t *key = lexer_value(lexer);
        bool is_type = lexer_accept(lexer, ":=");

        if (!is_type)
            lexer_expect(lexer, "=");
        json_object_set_new(block, string_of(key),
                            is_type ? parse_type(parser, false) : lexer_value(lexer));
        json_decref(key);
    }
    return block;
}

static json_t *parse_number_type(struct parser *parser, bool is_real)
{
    json_t *block = parse_block(parser), *base = json_object_get(block, "base");
    uint64_t bits =
        is_real ? (uint64_t)json_integer_at(block, "exp_dig") + json_integer_at(block, "mant_dig")
                : (uint64_t)json_integer_at(block, "size");
    json_int_t alignment = json_integer_at(block, "align");
    const char *clock = string_of(json_object_get(block, "map")), *dot = strchr(clock, '.');
    json_t *type = json_pack(
        "{ss sI sI ss* si sb so*}", "type",
        is_real                                     ? "fixed-length-floating-point-number"
        : is_true(json_object_get(block, "signed")) ? "fixed-length-signed-integer"
                                                    : "fixed-length-unsigned-integer",
        "length", (json_int_t)bits, "alignment",
        alignment  ? alignment
        : bits % 8 ? 1
                   : 8,
        "byte-order", byte_order_of(block), "preferred-display-base",
        json_integer_value(base) == 16 || is_one_of(base, "hex hexadecimal x p") ? 16 : 10,
        "is-character", bits == 8 && is_one_of(json_object_get(block, "encoding"), "utf8 ascii"),
        "clock", dot ? json_stringn(dot + 1, strcspn(dot + 1, ".")) : nullptr);

    json_decref(block);
    return type;
}

/* A type that is used by its name is deeper than the parser is, and freeing it recurses. */
static void note_part(struct parser *parser, json_t *type, const json_t *part)
{
    json_int_t depth = MAX(json_integer_at(type, "depth"), json_integer_at(part, "depth") + 1);

    json_object_set_new(type, "depth", json_integer(depth));
    if (depth > MAX_DEPTH)
        lexer_fail(&parser->lexer, "it is nested too deeply");
}

/* Takes the type, and wraps it in the [LENGTH] that follow, of which the first is outermost. */
static json_t *parse_dimensions(struct parser *parser, json_t *type, unsigned depth)
{
    if (depth > MAX_DEPTH || !lexer_accept(&parser->lexer, "["))
        return type;
    json_t *given = lexer_value(&parser->lexer);
    json_t *length = strncmp(string_of(given), "env.", 4) == 0
                         ? json_object_get(parser->environment, string_of(given) + 4)
                         : given;

    lexer_expect(&parser->lexer, "]");
    type = parse_dimensions(parser, type, depth + 1);
    type = json_is_integer(length)
               ? json_pack("{ss sO so}", "type", "static-length-array", "length", length,
                           "element-field-class", type)
               : json_pack("{ss so so}", "type", "dynamic-length-array", "length-field-location",
                           location_of(string_of(length)), "element-field-class", type);
    note_part(parser, type, json_object_get(type, "element-field-class"));
    json_decref(given);
    return type;
}

/* TYPE NAME[LENGTH], NAME... as members. There may be no name. */
static void parse_declaration(struct parser *parser, json_t *members, bool strips_underscore)
{
    json_t *type = parse_type(parser, true);

    for (bool more = parser->lexer.kind == TOKEN_WORD; more;
         more = lexer_accept(&parser->lexer, ",")) {
        json_t *name = lexer_value(&parser->lexer);
        const char *text = string_of(name);

        json_array_append_new(
            members,
            json_pack("{so so}", "name",
                      strips_underscore ? plain_name(text, strlen(text)) : json_string(text),
                      "field-class", parse_dimensions(parser, json_incref(type), 0)));
        json_decref(name);
    }
    json_decref(type);
}

static json_t *parse_members(struct parser *parser, bool is_structure)
{
    json_t *members = json_array(), *member;
    json_t *type = json_pack("{ss so}", "type", is_structure ? "structure" : "variant",
                             is_structure ? "member-classes" : "options", members);
    size_t index;

    for (json_t *outer = open_scope(parser); !close_scope(parser, outer);
         lexer_expect(&parser->lexer, ";"))
        if (!parse_naming(parser))
            parse_declaration(parser, members, is_structure);
    json_array_foreach (members, index, member)
        note_part(parser, type, json_object_get(member, "field-class"));
    return type;
}

static json_t *find_type(struct parser *parser, const char *name)
{
    json_t *type = json_object_get(parser->names, name);

    if (!type)
        lexer_fail(&parser->lexer, "a type is not defined");
    return type ? json_copy(type) : json_object();
}

/* Such as "unsigned long". Before a name, the last word is that name and no part of this. */
static void parse_type_name(struct lexer *lexer, bool before_name, struct buffer *name)
{
    while (lexer->kind == TOKEN_WORD || lexer_is_at(lexer, "*")) {
        struct lexer ahead = *lexer;

        lexer_advance(&ahead);
        if (before_name && name->size && ahead.kind != TOKEN_WORD && !lexer_is_at(&ahead, "*"))
            return;
        if (!lexer_is_at(lexer, "const"))
            put_format(name, "%.*s ", (int)lexer->token.size, lexer->token.bytes);
        *lexer = ahead;
    }
}

static json_t *parse_structure(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    json_t *type = parse_members(parser, true);
    struct lexer ahead = *lexer;

    if (lexer_accept(&ahead, "align") && lexer_accept(&ahead, "(")) {
        *lexer = ahead;
        json_object_set_new(type, "minimum-alignment", lexer_value(lexer));
        lexer_expect(lexer, ")");
    }
    return type;
}

static json_t *parse_enumeration(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    json_t *type = lexer_accept(lexer, ":") ? parse_type(parser, false) : find_type(parser, "int "),
           *mappings = json_object();

    lexer_expect(lexer, "{");
    for (uint64_t next = 0; lexer->kind && !lexer_is_at(lexer, "}"); lexer_accept(lexer, ",")) {
        json_t *label = lexer_value(lexer), *first = lexer_accept(lexer, "=")
                                                         ? lexer_value(lexer)
                                                         : json_integer((json_int_t)next);
        json_t *last = lexer_accept(lexer, "...") ? lexer_value(lexer) : json_incref(first);

        next = (uint64_t)json_integer_value(last) + 1;
        if (!json_object_get(mappings, string_of(label)))
            json_object_set_new(mappings, string_of(label), json_array());
        json_array_append_new(json_object_get(mappings, string_of(label)),
                              json_pack("[oo]", first, last));
        json_decref(label);
    }
    lexer_expect(lexer, "}");
    json_object_set_new(type, "mappings", mappings);
    json_object_del(type, "is-character");
    return type;
}

/* struct, variant or enum: then perhaps a name, a variant's <TAG>, and a definition. */
static json_t *parse_compound(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    struct buffer name = {};
    uint8_t initial = *lexer->token.bytes;
    json_t *tag = nullptr, *type;

    put_byte(&name, initial);
    lexer_advance(lexer);
    if (lexer->kind == TOKEN_WORD) {
        put_format(&name, ":%.*s", (int)lexer->token.size, lexer->token.bytes);
        lexer_advance(lexer);
    }
    if (lexer_accept(lexer, "<")) {
        tag = lexer_value(lexer);
        lexer_expect(lexer, ">");
    }
    if (lexer_is_at(lexer, "{") || lexer_is_at(lexer, ":")) {
        type = initial == 's'   ? parse_structure(parser)
               : initial == 'e' ? parse_enumeration(parser)
                                : parse_members(parser, false);
        if (name.size > 1)
            json_object_set(parser->names, buffer_string(&name), type);
    } else {
        type = find_type(parser, buffer_string(&name));
    }
    if (tag)
        json_object_set_new(type, "selector-field-location", location_of(string_of(tag)));
    json_decref(tag);
    buffer_free(&name);
    return type;
}

/* Never NULL. */
static json_t *parse_type(struct parser *parser, bool before_name)
{
    struct lexer *lexer = &parser->lexer;
    struct buffer name = {};
    json_t *type;

    if (++parser->depth > MAX_DEPTH)
        lexer_fail(lexer, "it is nested too deeply");
    lexer_accept(lexer, "const");
    bool is_real = lexer_accept(lexer, "floating_point");

    if (is_real || lexer_accept(lexer, "integer")) {
        type = parse_number_type(parser, is_real);
    } else if (lexer_accept(lexer, "string")) {
        json_decref(lexer_is_at(lexer, "{") ? parse_block(parser) : nullptr);
        type = json_pack("{ss}", "type", "null-terminated-string");
    } else if (lexer_is_at(lexer, "struct") || lexer_is_at(lexer, "variant") ||
               lexer_is_at(lexer, "enum")) {
        type = parse_compound(parser);
    } else {
        parse_type_name(lexer, before_name, &name);
        type = find_type(parser, buffer_string(&name));
    }
    buffer_free(&name);
    parser->depth--;
    return type;
}

/* A typealias or typedef, less its semicolon. Returns false if there is neither. */
static bool parse_naming(struct parser *parser)
{
    struct lexer *lexer = &parser->lexer;
    bool is_alias = lexer_accept(lexer, "typealias");
    struct buffer name = {};
    json_t *member;
    size_t index;

    if (!is_alias && !lexer_accept(lexer, "typedef"))
        return false;
    json_t *members = json_array();

    if (is_alias) {
        json_t *type = parse_dimensions(parser, parse_type(parser, false), 0);

        lexer_expect(lexer, ":=");
        parse_type_name(lexer, false, &name);
        json_object_set_new(parser->names, buffer_string(&name), type);
    } else {
        parse_declaration(parser, members, false);
    }
    json_array_foreach (members, index, member) {
        name.size = 0;
        put_format(&name, "%s ", json_string_at(member, "name"));
        json_object_set(parser->names, buffer_string(&name),
                        json_object_get(member, "field-class"));
    }
    json_decref(members);
    buffer_free(&name);
    return true;
}

static json_t *translate_block(struct parser *parser, const char *kind, json_t *block)
{
    json_t *id = json_object_get(block, "id"), *name = json_object_get(block, "name");

    if (strcmp(kind, "env") == 0)
        json_object_update(parser->environment, block);
    if (strcmp(kind, "trace") == 0) {
        json_object_update_new(parser->trace,
                               json_pack("{ss* sO*}", "byte-order", byte_order_of(block), "uid",
                                         json_object_get(block, "uuid")));
        return parser->trace;
    }
    json_t *fragment =
        strcmp(kind, "clock") == 0
            ? json_pack("{ss sO* sO* ss* s{sO* sO*}}", "type", "clock-class", "id", name,
                        "frequency", json_object_get(block, "freq"), "origin",
                        is_true(json_object_get(block, "absolute")) ? "unix-epoch" : nullptr,
                        "offset-from-origin", "seconds", json_object_get(block, "offset_s"),
                        "cycles", json_object_get(block, "offset"))
        : strcmp(kind, "stream") == 0 ? json_pack("{ss sO*}", "type", "data-stream-class", "id", id)
        : strcmp(kind, "event") == 0
            ? json_pack("{ss sO* sO* sO*}", "type", "event-record-class", "id", id, "name", name,
                        "data-stream-class-id", json_object_get(block, "stream_id"))
            : nullptr;

    json_array_append_new(parser->fragments, fragment);
    return fragment;
}

static void parse_statement(struct parser *parser)
{
    static const char *const kinds[] = {"trace", "env", "clock", "stream", "event", "callsite"};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!lexer_accept(&parser->lexer, kinds[i]))
            continue;
        json_t *block = parse_block(parser), *fragment = translate_block(parser, kinds[i], block);

        for (const struct scope *scope = scopes; scope < scopes + COUNT_OF(scopes); scope++)
            if (strcmp(scope->block, kinds[i]) == 0)
                json_object_set(fragment, scope->member, json_object_get(block, scope->key));
        json_decref(block);
        return;
    }
    if (!parse_naming(parser))
        json_decref(parse_type(parser, false));
}

json_t *tsdl_translate(struct span text, struct error *err)
{
    struct parser parser = {{reader_over(text, ORDER_UNKNOWN), .line = 1},
                            json_object(),
                            json_array(),
                            .environment = json_object()};

    parser.trace = json_pack("{ss sb so}", "type", "trace-class", "tsdl", true, "environment",
                             parser.environment);
    json_array_append_new(parser.fragments, parser.trace);
    for (lexer_advance(&parser.lexer); parser.lexer.kind; lexer_expect(&parser.lexer, ";"))
        parse_statement(&parser);
    json_decref(parser.names);
    if (!parser.lexer.mistake)
        return parser.fragments;
    json_decref(parser.fragments);
    error_set(err, E_BAD_CAPTURE, "line %u: %s", parser.lexer.line, parser.lexer.mistake);
    return nullptr;
}
