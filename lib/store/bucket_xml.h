/* The documents that an object store answers with. */
#pragma once

#include "base/buffer.h"

/*
 * Visits each element below the root with its text, which lasts for the call. Returns whether the
 * document is whole, well formed, and has that root.
 */
bool bucket_xml_read(struct span document, const char *root,
                     void (*visit)(void *context, const char *element, const char *text),
                     void *context);
