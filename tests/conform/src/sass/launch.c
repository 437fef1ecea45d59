// Runs KERNEL(x, y, 3.0f, 64) from CUBIN on one block of 64 threads.
// Standard input has 512 bytes each of x and y; standard output gets y afterwards.

#include <stdio.h>
#include <stdlib.h>

#include "../../../drivers/kernels/driver.h"

int main(int argc, char **argv) {
    char data[1024];
    if (argc != 3 || fread(data, 1, sizeof data, stdin) != sizeof data)
        return 2;
    Word context, module, kernel, x;
    CALL(cuInit, 0);
    CALL(cuDevicePrimaryCtxRetain, (Word)&context, 0);
    CALL(cuCtxSetCurrent, context);
    CALL(cuModuleLoad, (Word)&module, (Word)argv[1]);
    CALL(cuModuleGetFunction, (Word)&kernel, module, (Word)argv[2]);
    CALL(cuMemAlloc_v2, (Word)&x, sizeof data);
    CALL(cuMemcpyHtoD_v2, x, (Word)data, sizeof data);
    Word y = x + 512;
    float factor = 3;
    int count = 64;
    void *arguments[] = {&x, &y, &factor, &count};
    CALL(cuLaunchKernel, kernel, 1, 1, 1, 64, 1, 1, 0, 0, (Word)arguments, 0);
    CALL(cuMemcpyDtoH_v2, (Word)data, y, 512);
    return fwrite(data, 1, 512, stdout) != 512;
}
