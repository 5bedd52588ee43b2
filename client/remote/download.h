/* Saving an answer as a file. */
#pragma once

#include "client/remote/api.h"

/*
 * A regular file, which only its owner may read, gets its name once it is whole. Until then a break
 * starts it over, and a failure or a signal leaves nothing behind. A device or a FIFO is written
 * to.
 */
int api_download(struct api *, struct api_request, const char *path, struct error *);
