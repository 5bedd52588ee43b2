#include "client/views/dialect.h"

#include <unictype.h>
#include <unistr.h>

#include "table/schema.h"

static bool is_kind(const char *kind, enum cell_kind wanted)
{
    return span_equal(span_of(kind, strcspn(kind, "[")), span_of_string(cell_kind_name(wanted)));
}

struct column_type column_type_of(const char *kind)
{
    enum value_type value = VALUE_TEXT;

    if (is_kind(kind, CELL_INT))
        value = VALUE_SIGNED;
    else if (is_kind(kind, CELL_UINT) || is_kind(kind, CELL_ADDRESS))
        value = VALUE_UNSIGNED;
    else if (is_kind(kind, CELL_REAL))
        value = VALUE_REAL;
    return (struct column_type){value, strchr(kind, '[')};
}

struct column_type column_type_unite(struct column_type a, struct column_type b)
{
    if (a.is_list == b.is_list && a.value == b.value)
        return a;
    if (a.is_list == b.is_list && MAX(a.value, b.value) <= VALUE_EITHER_SIGN)
        return (struct column_type){VALUE_EITHER_SIGN, a.is_list};
    return (struct column_type){VALUE_TEXT};
}

void put_column_type(struct buffer *out, const struct dialect *dialect, struct column_type type)
{
    put_format(out, "%s%s%s", type.is_list ? dialect->around_list_type[0] : "",
               dialect->type_names[type.value], type.is_list ? dialect->around_list_type[1] : "");
}

/* Its strings have no escapes. */
static void put_duckdb_text(struct buffer *out, const char *text)
{
    struct buffer pieces = {};
    bool has_control = false;
    ucs4_t character;

    for (const uint8_t *at = (const uint8_t *)text, *next; (next = u8_next(&character, at));
         at = next) {
        if (uc_is_cntrl(character)) {
            put_format(&pieces, "', chr(%u), '", character);
            has_control = true;
        } else {
            put_bytes(&pieces, at, next - at);
            put_string(&pieces, character == '\'' ? "'" : "");
        }
    }
    put_format(out, has_control ? "concat('%s')" : "'%s'", buffer_string(&pieces));
    buffer_free(&pieces);
}

static void put_duckdb_source(struct buffer *out, const json_t *paths, json_t *columns)
{
    json_t *path;
    size_t index;

    put_string(out, " AS FROM read_parquet([");
    json_array_foreach (paths, index, path) {
        put_string(out, index ? ",\n  " : "\n  ");
        put_duckdb_text(out, json_string_value(path));
    }
    put_string(out, "], hive_partitioning = false)");
}

/* Before Spark parses a script, it replaces ${...} and splits at semicolons, even in a string. */
static void put_spark_text(struct buffer *out, const char *text)
{
    ucs4_t character;

    put_byte(out, '\'');
    for (const uint8_t *at = (const uint8_t *)text; (at = u8_next(&character, at));)
        if (character >= ' ' && character <= '~' && !strchr("'\\$;`", (int)character))
            put_byte(out, character);
        else
            put_format(out, character > 0xffff ? "\\U%08X" : "\\u%04X", character);
    put_byte(out, '\'');
}

static const struct dialect spark;

/* With the columns given, Spark need not run a job to find them. */
static void put_spark_columns(struct buffer *out, json_t *columns)
{
    const char *path, *previous = "";
    json_t *kind;

    json_object_foreach (columns, path, kind) {
        size_t shared = path_shared_parents(previous, path), parents = path_parent_count(path);

        put_repeated(out, '>', path_parent_count(previous) - shared);
        put_string(out, ", ");
        for (size_t depth = shared; depth <= parents; depth++) {
            struct span name = path_component(path, depth);

            put_format(out, "`%.*s` %s", (int)name.size, name.bytes,
                       depth < parents ? "STRUCT<" : "");
        }
        put_column_type(out, &spark, column_type_of(json_string_value(kind)));
        put_string(out, parents ? " " : ""); /* >> would be a shift */
        previous = path;
    }
    put_repeated(out, '>', path_parent_count(previous));
}

static void put_spark_source(struct buffer *out, const json_t *paths, json_t *columns)
{
    struct buffer list = {};

    put_string(out, " (trace STRING");
    put_spark_columns(out, columns);
    put_string(
        out,
        ")\nUSING parquet OPTIONS (ignoreMissingFiles false, ignoreCorruptFiles false, paths ");
    put_json(&list, paths, false);
    put_spark_text(out, buffer_string(&list));
    put_byte(out, ')');
    buffer_free(&list);
}

static const struct dialect duckdb = {
    .name = "duckdb",
    .quote = '"',
    .type_names = {"BIGINT", "UBIGINT", "HUGEINT", "DOUBLE", "VARCHAR"},
    .around_list_type = {"", "[]"},
    .labels_from_json = "CAST(CAST(labels AS JSON) AS MAP(VARCHAR, VARCHAR))",
    .s3_scheme = "s3:",
    .file_scheme = "",
    .before_sources = "",
    .after_sources = "",
    .put_text = put_duckdb_text,
    .put_source = put_duckdb_source,
};

/* Its older reader takes several files only as a glob, which passes over one that has gone. */
static const struct dialect spark = {
    .name = "spark",
    .quote = '`',
    .type_names = {"BIGINT", "DECIMAL(20)", "DECIMAL(20)", "DOUBLE", "STRING"},
    .around_list_type = {"ARRAY<", ">"},
    .labels_from_json = "from_json(labels, 'MAP<STRING, STRING>')",
    .s3_scheme = "s3a:",
    .file_scheme = "file:",
    .before_sources = "SET spark.sql.sources.useV1SourceList=;\n",
    .after_sources = "RESET spark.sql.sources.useV1SourceList;\n",
    .put_text = put_spark_text,
    .put_source = put_spark_source,
};

const struct dialect *dialect_named(const char *name)
{
    static const struct dialect *const dialects[] = {&duckdb, &spark};

    for (size_t i = 0; i < COUNT_OF(dialects); i++)
        if (strcmp(dialects[i]->name, name) == 0)
            return dialects[i];
    return nullptr;
}
