#include <stddef.h>

struct launch {
    const char *kernel;
    unsigned blocks, threads;
    void *input, *output;
    size_t input_bytes, output_bytes;
    struct { int n; float a; double b; long key; } rest;
};

void launch(struct launch *);
