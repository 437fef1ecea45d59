// Runs KERNEL(x, y, 3.0f, 64) from CUBIN on one block of 64 threads.
// Standard input has 512 bytes each of x and y; standard output gets y afterwards.

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

// The driver's calls take integers and pointers alone, and return 0 on success.
typedef unsigned long Word;
typedef int Call(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

static void call(const char *name, const Word a[11]) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    Call *function = driver ? (Call *)dlsym(driver, name) : NULL;
    if (!function) {
        fprintf(stderr, "this check needs an sm_90 GPU and its driver: %s\n", dlerror());
        exit(1);
    }
    int status = function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
    if (status) {
        fprintf(stderr, "%s failed with %d\n", name, status);
        exit(1);
    }
}

#define CALL(name, ...) call(#name, (Word[11]){__VA_ARGS__})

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
