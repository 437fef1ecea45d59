// main KERNEL BLOCKS THREADS OUTPUT_BYTES runs KERNEL(input, output, n, a, b, key).
// Standard input has those four numbers and then the input; standard output gets the output.
#include <stdio.h>
#include <stdlib.h>

#include "launch.h"

int main(int argc, char **argv) {
    static char input[1 << 24];
    if (argc < 5) return 2;
    struct launch l = {argv[1], atoi(argv[2]), atoi(argv[3]), input};
    if (fread(&l.rest, sizeof l.rest, 1, stdin) != 1) return 2;
    l.input_bytes = fread(input, 1, sizeof input, stdin);
    l.output_bytes = atol(argv[4]);
    l.output = calloc(l.output_bytes, 1);
    launch(&l);
    return fwrite(l.output, 1, l.output_bytes, stdout) != l.output_bytes;
}
