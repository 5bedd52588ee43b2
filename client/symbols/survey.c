#include "client/symbols/survey.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/file.h"
#include "client/symbols/courier.h"
#include "client/symbols/locate.h"

#define LINKS_STREAM "symbols"

enum { JIT_MAP_MAX_BYTES = 256 << 20 };

struct survey {
    struct uplink *uplink;
    struct courier *courier;
    struct perf_file file;
    const struct timespec *written;
    const char *kallsyms_path;
    bool has_ended, has_sample;

    uint64_t salt;    /* for keys that hold in this capture alone */
    struct map seen;  /* hashes of what has been dealt with */
    size_t build_ids; /* how many of the file's have been */
    ARRAY(int32_t) compiling_pids;
    struct buffer links;
    uint64_t links_position;
};

static struct symbol_key key_of_hash(struct span bytes, uint64_t seed)
{
    XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.bytes, bytes.size, seed);

    return symbol_key_of(span_of(&hash, sizeof hash));
}

static bool is_new(struct survey *survey, const char *name, uint64_t number)
{
    uint64_t hash = XXH3_64bits_withSeed(name, strlen(name), number);
    bool is_known = map_get(&survey->seen, hash);

    map_put(&survey->seen, hash, survey);
    return !is_known;
}

static struct timespec time_written(const struct survey *survey)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return survey->written ? *survey->written : now;
}

/* A capture names no boot. This is as near as it gets: the host, its kernel, and the time. */
static bool is_from_this_boot(const struct survey *survey)
{
    const char *host = json_string_at(survey->file.recorder, "hostname"),
               *release = json_string_at(survey->file.recorder, "kernel");
    int64_t boot_ns = clock_now_ns(CLOCK_REALTIME) - clock_now_ns(CLOCK_BOOTTIME);
    struct utsname own;

    return uname(&own) == 0 && host && release && strcmp(host, own.nodename) == 0 &&
           strcmp(release, own.release) == 0 && time_written(survey).tv_sec >= boot_ns / NS_PER_S;
}

static void attach_by_build_id(struct survey *survey, const struct symbol_key *key,
                               const char *path)
{
    struct elf_file file;

    if (!*key->text || !is_new(survey, key->text, 0))
        return;
    locate_by_build_id(&file, key, path);
    if (file.elf)
        courier_send_binary(survey->courier, key, &file, path);
}

static void attach_by_inode(struct survey *survey, const struct mapping *mapping)
{
    uint64_t number = mapping->identity.inode ^ mapping->identity.generation << 32;
    struct elf_file file;

    if (!is_new(survey, mapping->path, number) || !is_from_this_boot(survey))
        return;
    locate_mapped(&file, mapping, time_written(survey));
    if (!file.elf)
        return;
    struct symbol_key key = *file.key.text
                                ? file.key
                                : key_of_hash(span_of_string(mapping->path), survey->salt ^ number);

    put_symbol_link(&survey->links, &key, mapping->identity, mapping->path);
    if (is_new(survey, key.text, 0))
        courier_send_binary(survey->courier, &key, &file, mapping->path);
    elf_file_close(&file);
}

/* Whether kallsyms has the symbol that ends the mapping's name where the capture has it. */
static bool places_kernel_alike(struct buffer *kallsyms, const struct mapping *mapping)
{
    char *ending = string_format(" %s\n", mapping->path + strlen(KERNEL_MAPPING));
    const char *text = buffer_string(kallsyms), *line = strstr(text, ending);

    free(ending);
    while (line && line > text && line[-1] != '\n')
        line--;
    return line && mapping->offset && strtoull(line, nullptr, 16) == mapping->offset;
}

static int attach_kallsyms(struct survey *survey, const struct mapping *mapping, struct error *err)
{
    const char *path = survey->kallsyms_path;
    struct buffer text = {};

    if (!is_new(survey, KERNEL_MAPPING, 0) || !(path || is_from_this_boot(survey)))
        return 0;
    int status = file_read(path ? path : "/proc/kallsyms", &text, err);

    if (!status && !places_kernel_alike(&text, mapping))
        status = fail(err, E_CONFLICT,
                      "%s is from another boot, or was read without the right to see addresses",
                      path ? path : "kallsyms");
    if (!status) {
        struct symbol_key key = key_of_hash(buffer_span(&text), 0);

        put_symbol_link(&survey->links, &key, (struct file_identity){}, KERNEL_MAPPING);
        courier_send_text(survey->courier, &key, &text);
    }
    buffer_free(&text);
    return path ? status : 0;
}

/* Anyone can make a name in /tmp, so a link there is not followed. */
static void send_jit_map(struct survey *survey, const struct symbol_key *key, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct buffer text = {};
    struct stat status;

    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size &&
        status.st_size < JIT_MAP_MAX_BYTES &&
        fd_read_all(fd, buffer_extend(&text, status.st_size), status.st_size) == 0)
        courier_send_text(survey->courier, key, &text);
    buffer_free(&text);
    close(fd);
}

static void attach_jit_map(struct survey *survey, int32_t pid, bool needs_link)
{
    char *path = jit_map_path(pid);
    struct symbol_key key = key_of_hash(span_of_string(path), survey->salt);

    if (needs_link)
        put_symbol_link(&survey->links, &key, (struct file_identity){}, path);
    send_jit_map(survey, &key, path);
    free(path);
}

static int attach_mapping(struct survey *survey, const struct mapping *mapping, struct error *err)
{
    if (span_starts_with(span_of_string(mapping->path), span_of_string(KERNEL_MAPPING)))
        return attach_kallsyms(survey, mapping, err);
    if (*mapping->key.text) {
        attach_by_build_id(survey, &mapping->key, mapping->path);
    } else if (!mapping_is_anonymous(mapping)) {
        attach_by_inode(survey, mapping);
    } else if (is_new(survey, "", mapping->pid) && is_from_this_boot(survey)) {
        attach_jit_map(survey, *array_push(&survey->compiling_pids) = mapping->pid, true);
    }
    return 0;
}

/* perf lists the build ids of files that samples fell in, but not of those only in stacks. */
static bool needs_all_mappings(const struct survey *survey)
{
    bool needs = !survey->file.build_ids.count;
    glob_t jit_maps;

    array_each (attr, &survey->file.attrs)
        needs |= attr_samples(*attr, SAMPLE_CALLCHAIN) || attr_samples(*attr, SAMPLE_STACK_USER) ||
                 attr_samples(*attr, SAMPLE_BRANCH_STACK) || attr_member(*attr, "build_id");
    needs |= glob("/tmp/perf-*.map", GLOB_NOSORT, nullptr, &jit_maps) == 0;
    globfree(&jit_maps);
    return needs || survey->file.is_pipe;
}

static int read_records(struct survey *survey, struct error *err)
{
    struct perf_file *file = &survey->file;
    struct perf_record record;
    struct mapping mapping;
    int found;

    while (!survey->has_ended && (found = record_next(&file->records, &record, err))) {
        if (found < 0) {
            survey->has_ended = true;
        } else if (record.type == RECORD_SAMPLE && !survey->has_sample) {
            survey->has_sample = true;
            survey->has_ended = !needs_all_mappings(survey);
        } else if (record.type == RECORD_FEATURE || record.type == RECORD_BUILD_ID) {
            perf_file_absorb(file, &record, err);
        } else if ((record.type == RECORD_MMAP || record.type == RECORD_MMAP2) &&
                   mapping_parse(&record, file->order, &mapping) && mapping.is_executable &&
                   attach_mapping(survey, &mapping, err)) {
            return -1;
        }
    }
    return 0;
}

struct survey *survey_new(const struct remote *remote, struct uplink *uplink,
                          const struct stream *stream, const struct timespec *written,
                          const char *kallsyms_path)
{
    struct survey *survey = allocate(1, sizeof *survey);
    struct error unreadable;

    *survey = (struct survey){uplink, courier_new(remote), .written = written,
                              .kallsyms_path = kallsyms_path, .salt = uplink_trace(uplink)};
    if (!survey->salt) /* the server has not answered yet */
        arc4random_buf(&survey->salt, sizeof survey->salt);
    courier_join(survey->courier, uplink_egress(uplink));
    survey->has_ended = perf_file_open(&survey->file, stream, &unreadable);
    survey->links_position =
        json_integer_at(json_object_get(uplink_opened(uplink), "streams"), LINKS_STREAM);
    return survey;
}

int survey_advance(struct survey *survey, struct error *err)
{
    for (; survey->build_ids < survey->file.build_ids.count; survey->build_ids++) {
        const struct build_id *entry = &survey->file.build_ids.items[survey->build_ids];

        attach_by_build_id(survey, &entry->key, entry->path);
    }
    if (read_records(survey, err))
        return -1;
    uplink_put_stream(survey->uplink, (struct stream_label){LINKS_STREAM, CONTENT_SYMBOL_LINKS},
                      &survey->links_position, buffer_span(&survey->links));
    survey->links.size = 0;
    return 0;
}

uint64_t survey_position(const struct survey *survey)
{
    return survey->has_ended ? UINT64_MAX : survey->file.records.position;
}

int survey_finish(struct survey *survey, struct error *err)
{
    array_each (pid, &survey->compiling_pids) /* their maps have grown since they were first seen */
        if (!survey->written)
            attach_jit_map(survey, *pid, false);
    int status = courier_finish(survey->courier, err);

    perf_file_close(&survey->file);
    map_clear(&survey->seen, nullptr);
    free(survey->compiling_pids.items);
    buffer_free(&survey->links);
    free(survey);
    return status;
}
