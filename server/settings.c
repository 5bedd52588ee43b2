#include "server/settings.h"

#include <getopt.h>
#include <stdckdint.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/config.h"

/* Stores a value at `place`. */
typedef int parse_fn(struct settings *, const char *value, void *place, struct error *);

static parse_fn parse_text, parse_path, parse_name, parse_log_format, parse_count, parse_memory,
    parse_size, parse_age, parse_bucket_url, parse_catalog_url;

#define AT(member) offsetof(struct settings, member)

// clang-format off
static const struct setting {
    const char *name, *value;
    parse_fn *parse;
    size_t offset;
    const char *usual, *help;
} table[] = {
    {"data",            "DIR",       parse_path,       AT(store.directory),     nullptr,    "where everything is kept; created on the first start"},
    {"listen",          "HOST:PORT", parse_text,       AT(address),  "127.0.0.1:7443",   "use 0.0.0.0:7443 for other machines"},
    {"name",            "NAME",      parse_name,       AT(names),               nullptr,    "another name or address for the certificate; may be repeated"},
    {"cert",            "FILE",      parse_path,       AT(certificate_file),    nullptr,    "a certificate chain to use in place of the server's own CA"},
    {"key",             "FILE",      parse_path,       AT(key_file),            nullptr,    "its key"},
    {"max-age",         "DURATION",  parse_age,        AT(max_age_ns),          "none",  "delete what came longer ago than this, such as 30d"},
    {"max-size",        "SIZE",      parse_size,       AT(max_size_bytes),      "none",  "delete the oldest data to keep DIR within this, such as 500G"},
    {"min-free",        "SIZE",      parse_size,       AT(min_free_bytes),      "256M",  "refuse new data while the disk has less room"},
    {"quota",           "SIZE",      parse_size,       AT(usual_limits.quota_bytes), "none", "refuse new data from a project that has this much"},
    {"rate",            "SIZE",      parse_size,       AT(usual_limits.rate_bytes),  "none", "slow a project's senders to this much a second"},
    {"max-connections", "N",         parse_count,      AT(max_connections),     "10000", "from agents and API clients together"},
    {"worker-memory",   "MIB",       parse_memory,     AT(worker_memory_bytes), "2048",  "the most that one query or decoder may use"},
    {"log-format",      "FORMAT",    parse_log_format, AT(log_format),          "text",  "text or json"},
    {"store",           "URL",       parse_bucket_url, AT(store.bucket_url),    nullptr,    "for a cluster: s3://BUCKET/PREFIX, for the journal and the tables"},
    {"catalog",         "URL",       parse_catalog_url, AT(store.catalog_url),  nullptr,    "for a cluster: postgresql://USER@HOST/DATABASE"},
    {"cache",           "SIZE",      parse_size,       AT(cache_bytes),         "4G",    "how much of the cluster's store to keep in DIR"},
    {"grace",           "DURATION",  parse_age,        AT(grace_ns),            "1h",    "how long replaced and deleted objects stay in that store"},
};
// clang-format on

enum { FLAG_CONFIG = COUNT_OF(table), FLAG_VERSION };

static int parse_text(struct settings *settings, const char *value, void *place, struct error *err)
{
    *(const char **)place = arena_copy(&settings->memory, value, strlen(value));
    return *value ? 0 : fail(err, E_INVALID, "it needs a value");
}

static int parse_path(struct settings *settings, const char *value, void *place, struct error *err)
{
    if (*value == '~')
        return fail(err, E_INVALID, "write the path in full, without ~");
    return parse_text(settings, value, place, err);
}

static int parse_name(struct settings *settings, const char *value, void *place, struct error *err)
{
    if (strpbrk(value, " ,"))
        return fail(err, E_INVALID, "give each name on its own");
    return parse_text(settings, value, array_push(&settings->names), err);
}

static int parse_bucket_url(struct settings *settings, const char *value, void *place,
                            struct error *err)
{
    if (strstr(value, "s3://") != value)
        return fail(err, E_INVALID, "it takes s3://BUCKET/PREFIX");
    return parse_text(settings, value, place, err);
}

static int parse_catalog_url(struct settings *settings, const char *value, void *place,
                             struct error *err)
{
    if (strstr(value, "postgresql://") != value && strstr(value, "postgres://") != value)
        return fail(err, E_INVALID, "it takes postgresql://USER@HOST/DATABASE");
    return parse_text(settings, value, place, err);
}

static int parse_log_format(struct settings *settings, const char *value, void *place,
                            struct error *err)
{
    if (strcmp(value, "text") != 0 && strcmp(value, "json") != 0)
        return fail(err, E_INVALID, "it is text or json");
    return parse_text(settings, value, place, err);
}

static int parse_count(struct settings *settings, const char *value, void *place, struct error *err)
{
    if (!parse_integer(value, place) || *(int64_t *)place < 1)
        return fail(err, E_INVALID, "it takes a whole number, at least 1");
    return 0;
}

static bool is_none(const char *value)
{
    return strcasecmp(value, "none") == 0 || strcmp(value, "0") == 0;
}

static int parse_size(struct settings *settings, const char *value, void *place, struct error *err)
{
    *(int64_t *)place = 0;
    if (is_none(value) || parse_byte_size(value, place))
        return 0;
    return fail(err, E_INVALID, "\"%s\" is not a size such as 200M, 1.5T or none", value);
}

static int parse_memory(struct settings *settings, const char *value, void *place,
                        struct error *err)
{
    int64_t *size = place;

    if (parse_integer(value, size) ? ckd_mul(size, *size, (int64_t)MIB)
                                   : parse_size(settings, value, place, err))
        *size = 0;
    if (*size < 64 * (int64_t)MIB || (uint64_t)*size > SIZE_MAX)
        return fail(err, E_INVALID, "it takes a number of MiB, at least 64");
    return 0;
}

static int parse_age(struct settings *settings, const char *value, void *place, struct error *err)
{
    *(int64_t *)place = 0;
    if (is_none(value) || parse_duration(value, place))
        return 0;
    return fail(err, E_INVALID, "\"%s\" is not a duration such as 12h, 30d, 8w or none", value);
}

static int apply(struct settings *settings, const struct setting *setting, const char *value,
                 struct error *err)
{
    return setting->parse(settings, value, (char *)settings + setting->offset, err);
}

/* ---- The file ---- */

struct reading {
    struct settings *settings;
    const char *path;
    json_t *seen; /* "SECTION/KEY" */
};

static struct project_limits *find_project(const struct settings *settings, const char *name)
{
    array_each (limits, &settings->projects)
        if (strcmp(limits->project.name, name) == 0)
            return limits;
    return nullptr;
}

static int apply_to_project(struct settings *settings, const char *section,
                            const struct setting *setting, const char *value, struct error *err)
{
    struct project_limits fresh = {.quota_bytes = -1, .rate_bytes = -1}, *limits;
    size_t offset = setting->offset - AT(usual_limits);
    char more;

    if (sscanf(section, " project %63[a-z0-9_-] %c", fresh.project.name, &more) != 1)
        return fail(err, E_INVALID, "it is under [%s], but sections are [project NAME]", section);
    if (offset >= sizeof fresh)
        return fail(err, E_INVALID, "it is for the whole server, so put it before [%s]", section);
    if (!(limits = find_project(settings, fresh.project.name)))
        *(limits = array_push(&settings->projects)) = fresh;
    return setting->parse(settings, value, (char *)limits + offset, err);
}

static int take_line(void *context, const char *section, const char *key, const char *text,
                     struct error *err)
{
    struct reading *reading = context;
    const struct setting *setting = table;

    while (strcasecmp(setting->name, key) != 0)
        if (++setting == table + COUNT_OF(table))
            return fail(err, E_INVALID, "there is no such setting");
    char *place = string_format("%s/%s", section, setting->name);
    char *value = config_resolve(reading->path, text, setting->parse == parse_path);
    int status;

    if (json_object_get(reading->seen, place) && setting->parse != parse_name)
        status = fail(err, E_INVALID, "it is set twice");
    else if (*section)
        status = apply_to_project(reading->settings, section, setting, value, err);
    else
        status = apply(reading->settings, setting, value, err);
    json_object_set_new_nocheck(reading->seen, place, json_true());
    free(place);
    free(value);
    return status;
}

static int read_file(struct settings *settings, const char *path, struct error *err)
{
    struct reading reading = {settings, path, json_object()};
    int status = config_read(path, take_line, &reading, err);

    json_decref(reading.seen);
    return status;
}

/* ---- The command line ---- */

/* The first pass is for --config, and the second for the flags that prevail over it. */
static int read_flags(struct settings *settings, int argc, char **argv, bool is_first_pass,
                      struct error *err)
{
    struct option known[COUNT_OF(table) + 4] = {{"help", no_argument, .val = 'h'},
                                                {"version", no_argument, .val = FLAG_VERSION},
                                                {"config", required_argument, .val = FLAG_CONFIG}};

    for (size_t i = 0; i < COUNT_OF(table); i++)
        known[3 + i] = (struct option){table[i].name, required_argument, .val = (int)i};
    optind = 0;
    for (int flag; (flag = getopt_long(argc, argv, ":h", known, nullptr)) != -1;) {
        if (flag == '?' || flag == ':')
            return fail(err, E_INVALID, flag == ':' ? "%s needs a value" : "unknown option %s",
                        argv[optind - 1]);
        if (flag == FLAG_CONFIG && is_first_pass && read_file(settings, optarg, err))
            return -1;
        if (flag < FLAG_CONFIG && !is_first_pass && apply(settings, &table[flag], optarg, err))
            return fail_within(err, "--%s", table[flag].name);
        settings->wants_help |= flag == 'h';
        settings->wants_version |= flag == FLAG_VERSION;
    }
    settings->operands = argv + optind;
    return 0;
}

int settings_read(struct settings *settings, int argc, char **argv, struct error *err)
{
    char hostname[HOST_NAME_MAX + 1] = "";
    const char *own_names[] = {"localhost", "127.0.0.1", "::1", hostname};

    *settings = (struct settings){};
    gethostname(hostname, sizeof hostname - 1);
    for (size_t i = 0; i < COUNT_OF(own_names) && *own_names[i]; i++)
        parse_text(settings, own_names[i], array_push(&settings->names), err);
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i].usual)
            apply(settings, &table[i], table[i].usual, err);
    if (read_flags(settings, argc, argv, true, err) || read_flags(settings, argc, argv, false, err))
        return -1;
    if (!settings->store.directory && !settings->wants_help && !settings->wants_version)
        return fail(err, E_INVALID, "--data is required");
    if (!settings->certificate_file != !settings->key_file)
        return fail(err, E_INVALID, "--cert and --key go together");
    if (!settings->store.bucket_url != !settings->store.catalog_url)
        return fail(err, E_INVALID, "--store and --catalog go together");
    return 0;
}

void settings_clear(struct settings *settings)
{
    free(settings->names.items);
    free(settings->projects.items);
    arena_clear(&settings->memory);
}

struct project_limits settings_of_project(const struct settings *settings, const char *project)
{
    const struct project_limits *own = find_project(settings, project);
    struct project_limits limits = settings->usual_limits;

    snprintf(limits.project.name, sizeof limits.project.name, "%s", project);
    if (own && own->quota_bytes >= 0)
        limits.quota_bytes = own->quota_bytes;
    if (own && own->rate_bytes >= 0)
        limits.rate_bytes = own->rate_bytes;
    return limits;
}

void settings_print_help(FILE *out)
{
    enum { WIDTH = 20 };

    fprintf(out, "  --%-*s lines of NAME = VALUE for the options below\n", WIDTH, "config FILE");
    for (const struct setting *setting = table; setting < table + COUNT_OF(table); setting++)
        fprintf(out, "  --%s %-*s %s%s%s\n", setting->name, WIDTH - 1 - (int)strlen(setting->name),
                setting->value, setting->help, setting->usual ? "; default " : "",
                setting->usual ?: "");
}
