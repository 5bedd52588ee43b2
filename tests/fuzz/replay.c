/* Stands in for libFuzzer in the ordinary builds: runs a target once on each file. */
#include <stdio.h>
#include <sys/resource.h>

#include "base/file.h"
#include "tests/fuzz/fuzz.h"

/* The inputs are small, so one that needs more is a finding. */
enum { MAX_MEMORY_BYTES = 512 << 20, MAX_SECONDS = 60 };

int main(int argc, char **argv)
{
#ifndef __SANITIZE_ADDRESS__ /* its shadow memory would count */
    setrlimit(RLIMIT_DATA, &(struct rlimit){MAX_MEMORY_BYTES, MAX_MEMORY_BYTES});
#endif
    setrlimit(RLIMIT_CPU, &(struct rlimit){MAX_SECONDS, MAX_SECONDS});
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 2; i < argc; i++) {
        struct buffer input = {};
        struct error err;

        fprintf(stderr, "%s\n", argv[i]);
        if (file_read(argv[i], &input, &err)) {
            fprintf(stderr, "%s\n", err.message);
            return EXIT_FAILURE;
        }
        input.bytes = reallocate(input.bytes, input.size, 1); /* so that an overrun shows */
        LLVMFuzzerTestOneInput(input.bytes, input.size);
        buffer_free(&input);
    }
    return EXIT_SUCCESS;
}
