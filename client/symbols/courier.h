/* Sends the sets of symbols that the server lacks, on a thread so that no recording waits. */
#pragma once

#include "client/uplink/egress.h"
#include "symbols/elf_file.h"

struct courier;

struct courier *courier_new(const struct remote *);

/* Before anything is sent: has it share an egress's bandwidth and patience. */
void courier_join(struct courier *, struct egress *);

/* Takes the file. Its separate debug file is looked for beside `path`. */
void courier_send_binary(struct courier *, const struct symbol_key *, struct elf_file *,
                         const char *path);

/* Takes the text: kallsyms, or a JIT map. */
void courier_send_text(struct courier *, const struct symbol_key *, struct buffer *);

/* Waits until all are durable or one has failed, and frees the courier. */
int courier_finish(struct courier *, struct error *);
