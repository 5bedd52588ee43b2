/* Sending a capture file. */
#pragma once

#include "client/remote/remote.h"
#include "client/sources/tar.h"

enum file_choice { FILE_AS_IT_IS, FILE_IF_CAPTURE };

struct file_order {
    const struct remote *remote;
    enum file_choice choice;
    json_t *description;
    const char *kallsyms_path; /* or NULL */
    const char *chosen_name;   /* or NULL if the trace is named after its file */
};

/*
 * Sends what the server does not have yet, and returns once all is durable. "-" is standard input.
 * It leaves *trace alone if the file was not one to send. It adds a key to the description.
 */
int file_send(const struct file_order *, const char *path, uint64_t *trace, uint64_t *size_bytes,
              struct error *);
int file_send_tar(const struct file_order *, struct tar *, uint64_t *trace, uint64_t *size_bytes,
                  struct error *);
