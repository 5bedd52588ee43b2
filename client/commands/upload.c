/* tracewell upload */
#include <fts.h>
#include <sys/stat.h>

#include "client/commands/delivery.h"
#include "client/output/display.h"
#include "client/output/progress.h"
#include "client/remote/traces.h"
#include "client/sources/file.h"

struct sent {
    char *path;
    uint64_t trace;
    uint64_t size_bytes;
};

struct uploads {
    struct api *api;
    ARRAY(struct sent) sent;
    int exit_status;
    bool is_hopeless; /* the rest would fail as the last one did */
};

static void note_failure(struct uploads *uploads, const char *path, struct error *err)
{
    if (err->code == E_INVALID) /* the file's fault, and not the command line's */
        err->code = E_BAD_CAPTURE;
    uploads->is_hopeless =
        err->code == E_UNAVAILABLE || err->code == E_UNAUTHORIZED || err->code == E_FORBIDDEN;
    error_prefix(err, "%s", path);
    uploads->exit_status = report_error("upload", err);
}

/* Sends the archive if there is one, and else the file. Returns whether it was one to send. */
static bool send_path(struct uploads *uploads, const char *path, enum file_choice choice,
                      struct tar *tar)
{
    struct error err;
    struct sent sent = {};
    json_t *description = arguments_description(
        uploads->api->arguments, strcmp(path, "-") == 0 ? "stdin" : basename(path), &err);
    struct file_order order = {&uploads->api->remote, choice, description,
                               argument(uploads->api->arguments, "kallsyms"),
                               argument(uploads->api->arguments, "name")};
    int status = !description ? -1
                 : tar        ? file_send_tar(&order, tar, &sent.trace, &sent.size_bytes, &err)
                              : file_send(&order, path, &sent.trace, &sent.size_bytes, &err);

    if (status < 0)
        note_failure(uploads, path, &err);
    if (sent.trace && status >= 0) {
        sent.path = string_copy(path);
        *array_push(&uploads->sent) = sent;
    }
    json_decref(description);
    return status < 0 || sent.trace;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static void send_directory(struct uploads *uploads, char *path)
{
    FTS *walk = allocated(
        fts_open((char *[]){path, nullptr}, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name));
    struct tars tars = {};
    bool has_any = false;
    struct error err;

    for (FTSENT *entry; !uploads->is_hopeless && (entry = fts_read(walk));) {
        if (tars_visit(&tars, entry))
            continue;
        if (entry->fts_info == FTS_F) {
            has_any |= send_path(uploads, entry->fts_path, FILE_IF_CAPTURE, nullptr);
        } else if (entry->fts_errno) {
            error_set(&err, E_IO, "%s", strerror(entry->fts_errno));
            note_failure(uploads, entry->fts_path, &err);
        }
    }
    fts_close(walk);
    array_each (tar, &tars)
        has_any |= uploads->is_hopeless || send_path(uploads, (*tar)->root, FILE_AS_IT_IS, *tar);
    tars_clear(&tars);
    if (!has_any)
        note_failure(uploads, path,
                     &(struct error){E_NOT_FOUND, "there is no capture in the directory"});
}

static void await(struct uploads *uploads, const struct sent *sent)
{
    struct error err;

    progress_clear();
    progress_show("indexing", sent->size_bytes, 0);
    json_t *trace = api_await_trace(uploads->api, sent->trace, &err);

    if (!trace || print_delivery(uploads->api, trace, &err))
        note_failure(uploads, sent->path, &err);
    json_decref(trace);
}

/* All are sent before any is awaited, so that the server indexes while the rest arrive. */
static int upload(struct api *api, struct error *err)
{
    struct uploads uploads = {api};
    json_t *description = arguments_description(api->arguments, "", err);
    struct stat file;

    if (!description)
        return -1;
    json_decref(description);
    for (char **path = api->arguments->operands; *path && !uploads.is_hopeless; path++) {
        if (stat(*path, &file) == 0 && S_ISDIR(file.st_mode))
            send_directory(&uploads, *path);
        else
            send_path(&uploads, *path, FILE_AS_IT_IS, nullptr);
    }
    array_each (sent, &uploads.sent) {
        if (!uploads.is_hopeless)
            await(&uploads, sent);
        free(sent->path);
    }
    free(uploads.sent.items);
    return uploads.exit_status;
}

const struct command upload_command = {
    .name = "upload",
    .operands = "PATH...",
    .summary = "Send captures, and return when they can be queried",
    .details =
        "A capture is a trace.dat or perf.data, perhaps in gzip or zstd; - is standard input.\n"
        "An LTTng or CTF trace is a directory, or a tar archive of one.\n"
        "With a perf.data go the symbols that this machine has for it.\n"
        "From a directory it takes only captures, and follows no links.\n"
        "Running the same command again resumes an upload. The same capture with the same labels\n"
        "never makes a second trace, unless --name gives it another name.\n",
    .examples = "  tracewell upload trace.dat\n"
                "  perf record -g -o - make | tracewell upload -\n"
                "  tracewell upload artifacts/ --label branch=main --label job=boot --json\n",
    .flags = (const struct flag[]){DESCRIPTION_FLAGS,
                                   {"kallsyms", 0, "FILE",
                                    "for a perf.data from elsewhere, its /proc/kallsyms"},
                                   {}},
    .min_operands = 1,
    .max_operands = INT32_MAX,
    .run_with_api = upload,
};
