/* Copying a table from SQLite to PostgreSQL, whatever its columns are. */
#include "store/database/driver.h"

/* As PostgreSQL reads a column from JSON. */
static json_t *json_of_value(struct value value)
{
    struct buffer hex = {};

    if (value.kind != VALUE_BYTES)
        return value.kind == VALUE_NULL      ? json_null()
               : value.kind == VALUE_INTEGER ? json_integer(value.integer)
                                             : json_text(value.bytes);
    put_string(&hex, "\\x");
    for (size_t i = 0; i < value.bytes.size; i++)
        put_format(&hex, "%02x", value.bytes.bytes[i]);
    json_t *text = json_text(buffer_span(&hex));

    buffer_free(&hex);
    return text;
}

static json_t *json_of_row(struct statement *row)
{
    json_t *object = json_object();

    for (int i = 0; sqlite_column_name(row, i); i++)
        json_object_set_new(object, sqlite_column_name(row, i),
                            json_of_value(row->database->driver->column(row, i)));
    return object;
}

/* Numbering goes on from where it was. */
static void copy_counter(struct database *from, struct database *to, const char *table)
{
    database_run(to,
                 "SELECT setval(pg_get_serial_sequence(?1, attname), ?2 + 1) FROM pg_attribute"
                 " WHERE attrelid = to_regclass(?1) AND attidentity != ''",
                 "si", table,
                 database_run(from, "SELECT seq FROM sqlite_sequence WHERE name = ?", "s", table));
}

void database_copy_table(struct database *from, struct database *to, const char *table)
{
    char *select = string_format("SELECT * FROM %s", table);
    char *clear = string_format("DELETE FROM %s", table);
    char *insert = string_format(
        "INSERT INTO %s SELECT * FROM json_populate_record(NULL::%s, ?::json)", table, table);

    database_run(to, clear, "");
    for (struct statement *row = database_query(from, select, ""); database_step(from, row);) {
        json_t *object = json_of_row(row);

        database_run(to, insert, "j", object);
        json_decref(object);
    }
    copy_counter(from, to, table);
    free(select);
    free(clear);
    free(insert);
}
