/* tracewell export */
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/api.h"
#include "client/progress.h"
#include "proto/trace_id.h"

struct download {
    const char *path;
    FILE *file;
    uint64_t size;
};

static int write_with_progress(void *context, struct span bytes, struct error *err)
{
    struct download *download = context;

    progress_show(download->path, download->size += bytes.size, 0);
    return fwrite(bytes.bytes, 1, bytes.size, download->file) == bytes.size
               ? 0
               : fail_errno(err, "%s", download->path);
}

/* A regular file gets its name only once it is whole. */
static int save(struct api *api, struct api_request request, const char *path, struct error *err)
{
    struct stat existing;
    bool is_special = lstat(path, &existing) == 0 && !S_ISREG(existing.st_mode);
    char *draft = string_format("%s.XXXXXX", path);
    int fd = is_special ? open(path, O_WRONLY | O_TRUNC | O_CLOEXEC) : mkostemp(draft, O_CLOEXEC);
    struct download download = {path, fd < 0 ? NULL : allocated(fdopen(fd, "w"))};
    int status = fd < 0 ? fail_errno(err, "%s", path) : 0;

    if (status)
        buffer_free(&request.target);
    else
        status = api_stream(api, request, write_with_progress, &download, err);
    progress_clear();
    if (download.file &&
        (fclose(download.file) || (!status && !is_special && rename(draft, path))) && !status)
        status = fail_errno(err, "%s", path);
    if (status && download.file && !is_special)
        unlink(draft);
    free(draft);
    return status;
}

static int export(struct api *api, struct error *err)
{
    const char *format = argument(api->arguments, "format"),
               *path = argument(api->arguments, "output");

    if (!path && (!format || strcmp(format, "original") == 0) && isatty(STDOUT_FILENO))
        return fail(err, E_INVALID, "the original is binary: give -o FILE, or --format text");
    uint64_t id = api_find_trace(api, api->arguments->operands[0], err);

    if (!id)
        return -1;
    struct api_request request = api_request("GET", "/v1/traces/" TRACE_ID_FORMAT "/export", id);

    api_add(&request, "format", format);
    return path && strcmp(path, "-") != 0
               ? save(api, request, path, err)
               : api_stream(api, request, api_write_to_file, stdout, err);
}

const struct command export_command = {
    .name = "export",
    .operands = "TRACE",
    .summary = "Get a trace back as a file for other tools, or as text",
    .examples = "  tracewell export last=1 -o trace.dat && kernelshark trace.dat\n"
                "  tracewell export last=1 --format text | less\n",
    .flags = (const struct flag[]){{"format", 'f', "FORMAT", "original (the default) or text"},
                                   {"output", 'o', "FILE", "write here and not to standard output"},
                                   {0}},
    .min_operands = 1,
    .max_operands = 1,
    .run_with_api = export,
};
