#include "store/database/driver.h"

#include <assert.h>
#include <stdarg.h>
#include <xxhash.h>

void database_fail(struct database *database, enum error_code code, const char *message)
{
    if (!database->failed)
        error_set(&database->failure, code, "the catalog: %.*s", (int)strcspn(message, "\n"),
                  message);
    database->failed = true;
}

struct database *database_opened(struct database *database, struct error *err)
{
    if (!database->failed)
        return database;
    *err = database->failure;
    database_close(database);
    return nullptr;
}

void database_close(struct database *database)
{
    if (!database)
        return;
    map_clear(&database->statements, database->driver->finalize);
    database->driver->close(database);
    free(database);
}

void database_begin(struct database *database, enum transaction transaction)
{
    database->transaction = transaction;
    database->driver->begin(database);
}

void database_abandon(struct database *database)
{
    database->driver->rollback(database);
    database->failed = false;
}

int database_end(struct database *database, struct error *err)
{
    if (!database->failed)
        database->driver->commit(database);
    if (!database->failed)
        return 0;
    *err = database->failure;
    database_abandon(database);
    return -1;
}

int64_t database_get_version(struct database *database)
{
    return database->driver->get_version(database);
}

void database_set_version(struct database *database, int version)
{
    char *sql = string_format(database->driver->set_version, version);

    database_run(database, sql, "");
    free(sql);
}

static struct value text_value(const char *text)
{
    return (struct value){text ? VALUE_TEXT : VALUE_NULL, .bytes = span_of_string(text ?: "")};
}

static char *dump(const json_t *document)
{
    return document ? allocated(json_dumps(document, JSON_COMPACT | JSON_ENCODE_ANY)) : nullptr;
}

static struct statement *find_statement(struct database *database, const char *sql,
                                        const char *types)
{
    uint64_t hash = XXH3_64bits(sql, strlen(sql));
    struct statement *statement = map_get(&database->statements, hash);

    if (!statement && (statement = database->driver->prepare(database, sql, types)))
        map_put(&database->statements, hash, statement);
    return statement;
}

struct statement *database_query(struct database *database, const char *sql, const char *types, ...)
{
    struct statement *statement = database->failed ? nullptr : find_statement(database, sql, types);
    struct value values[MAX_ARGUMENTS];
    char *dumps[MAX_ARGUMENTS] = {};
    int count = (int)strlen(types);
    va_list arguments;

    if (!statement)
        return nullptr;
    assert(count <= MAX_ARGUMENTS);
    va_start(arguments, types);
    for (int i = 0; i < count; i++) {
        if (types[i] == 'i')
            values[i] = (struct value){VALUE_INTEGER, va_arg(arguments, int64_t)};
        else if (types[i] == 's')
            values[i] = text_value(va_arg(arguments, const char *));
        else if (types[i] == 'j')
            values[i] = text_value(dumps[i] = dump(va_arg(arguments, const json_t *)));
        else
            values[i] = (struct value){VALUE_BYTES, .bytes = va_arg(arguments, struct span)};
    }
    va_end(arguments);
    database->driver->bind(statement, values, count);
    for (int i = 0; i < count; i++)
        free(dumps[i]);
    return statement;
}

bool database_step(struct database *database, struct statement *statement)
{
    return !database->failed && database->driver->step(statement);
}

static struct value column_value(struct statement *statement, int column)
{
    return statement->database->driver->column(statement, column);
}

int64_t database_finish(struct database *database, struct statement *statement)
{
    int64_t first = 0;

    for (bool is_first = true; database_step(database, statement); is_first = false)
        first = is_first ? column_integer(statement, 0) : first;
    return first;
}

json_t *database_finish_json(struct database *database, struct statement *statement)
{
    json_t *first = nullptr;

    while (database_step(database, statement))
        first = first ? first : column_json(statement, 0);
    return first;
}

json_t *database_finish_list(struct database *database, struct statement *statement)
{
    json_t *list = json_array();

    while (database_step(database, statement)) {
        struct value value = column_value(statement, 0);

        json_array_append_new(list, value.kind == VALUE_INTEGER ? json_integer(value.integer)
                                                                : json_text(value.bytes));
    }
    return list;
}

bool column_is_null(struct statement *statement, int column)
{
    return column_value(statement, column).kind == VALUE_NULL;
}

int64_t column_integer(struct statement *statement, int column)
{
    return column_value(statement, column).integer;
}

struct span column_span(struct statement *statement, int column)
{
    return column_value(statement, column).bytes;
}

const char *column_string(struct statement *statement, int column)
{
    return (const char *)column_span(statement, column).bytes;
}

json_t *column_json(struct statement *statement, int column)
{
    const char *text = column_string(statement, column);

    return text ? json_loads(text, 0, nullptr) : nullptr;
}
