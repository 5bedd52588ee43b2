/*
 * Fuzz targets. Each takes any bytes, and asserts what must hold whatever they are. They run in a
 * directory that seeds.py has prepared.
 */
#pragma once

#include <assert.h>

#include "server/api/call.h"

typedef void target_fn(struct span input);

target_fn fuzz_frames, fuzz_capture, fuzz_event_format, fuzz_symbols, fuzz_parquet, fuzz_query,
    fuzz_http;

/* libFuzzer's entry points. The argument --target=NAME chooses the target. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/*
 * An input may have parts, with a line of "--8<--" between them. Unlike a length, that survives
 * insertions and deletions.
 */
#define PART_SEPARATOR "\n--8<--\n"

struct span read_part(struct reader *);

/* Runs a route's worker function on the directory's traces, and checks any JSON that it answers. */
int call_here(call_fn *, struct call, struct error *);

void assert_is_json(struct span);

/* Only the product can write its own formats. With TRACEWELL_FUZZ_SEEDS=FOLDER this keeps one. */
void save_seed(const char *target, struct span);
