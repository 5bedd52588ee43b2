/* Sending a capture file. */
#pragma once

#include "client/remote.h"

enum file_choice { FILE_AS_IT_IS, FILE_IF_CAPTURE };

/*
 * Sends what the server does not have yet, and returns once all is durable. "-" is standard input.
 * It leaves *trace alone if the file was not one to send. It adds a key to the description.
 */
int file_send(const struct remote *, const char *path, enum file_choice, json_t *description,
              uint64_t *trace, uint64_t *size_bytes, struct error *);
