/* The table of targets, and what they share. */
#include "tests/fuzz/fuzz.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

/* The formats differ only in their seeds. */
static const struct {
    const char *name;
    target_fn *run;
} targets[] = {
    {"frames", fuzz_frames},   {"ftrace", fuzz_capture},  {"event_format", fuzz_event_format},
    {"perf", fuzz_capture},    {"ctf", fuzz_capture},     {"ltt", fuzz_capture},
    {"symbols", fuzz_symbols}, {"parquet", fuzz_parquet}, {"query", fuzz_query},
    {"http", fuzz_http},
};

enum { MAX_SAVED_BYTES = 16 << 10 };

static target_fn *chosen;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *flag = "--target=", *first = *argc > 1 ? (*argv)[1] : "";

    for (size_t i = 0; i < COUNT_OF(targets); i++)
        if (strncmp(first, flag, strlen(flag)) == 0 &&
            strcmp(first + strlen(flag), targets[i].name) == 0)
            chosen = targets[i].run;
    if (chosen)
        return 0;
    fprintf(stderr, "usage: fuzz %sNAME INPUT...\n", flag);
    exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    chosen(span_of(bytes, size));
    return 0;
}

struct span read_part(struct reader *r)
{
    const struct span cut = span_of_string(PART_SEPARATOR);
    const uint8_t *end = memmem(r->next, r->left, cut.bytes, cut.size);
    struct span part = read_span(r, end ? (size_t)(end - r->next) : r->left);

    read_span(r, end ? cut.size : 0);
    return part;
}

/* jansson cannot hold every number that is valid, but it reports the first fault of any kind. */
void assert_is_json(struct span text)
{
    json_error_t fault;
    json_t *value = json_loadb((const char *)text.bytes, text.size,
                               JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &fault);

    assert(value || json_error_code(&fault) == json_error_numeric_overflow ||
           json_error_code(&fault) == json_error_null_byte_in_key);
    json_decref(value);
}

void save_seed(const char *target, struct span seed)
{
    const struct storage folder = {getenv("TRACEWELL_FUZZ_SEEDS")};
    struct error err;

    if (!folder.root || seed.size > MAX_SAVED_BYTES)
        return;
    char *name = string_format("%s/seeds/%016" PRIx64, target, XXH3_64bits(seed.bytes, seed.size));

    storage_put(&folder, name, seed, &err);
    free(name);
}
