// Runs a kernel of a cubin on the first GPU, through the CUDA driver.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "launch.h"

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

// With $LAUNCHES set, it also runs the kernel that often and shows the seconds on standard error.
void launch(struct launch *l) {
    Word context, module, kernel, input, output, events[2];
    CALL(cuInit, 0);
    CALL(cuDevicePrimaryCtxRetain, (Word)&context, 0);
    CALL(cuCtxSetCurrent, context);
    CALL(cuModuleLoad, (Word)&module, (Word)l->cubin);
    CALL(cuModuleGetFunction, (Word)&kernel, module, (Word)l->kernel);
    CALL(cuMemAlloc_v2, (Word)&input, l->input_bytes);
    CALL(cuMemAlloc_v2, (Word)&output, l->output_bytes);
    CALL(cuMemcpyHtoD_v2, input, (Word)l->input, l->input_bytes);
    CALL(cuMemcpyHtoD_v2, output, (Word)l->output, l->output_bytes);
    void *arguments[] = {&input, &output, &l->rest.n, &l->rest.a, &l->rest.b, &l->rest.key};
    CALL(cuLaunchKernel, kernel, l->blocks, 1, 1, l->threads, 1, 1, 0, 0, (Word)arguments, 0);
    CALL(cuMemcpyDtoH_v2, (Word)l->output, output, l->output_bytes);

    if (!getenv("LAUNCHES")) return;
    for (int i = 0; i < 2; i++) CALL(cuEventCreate, (Word)&events[i], 0);
    CALL(cuEventRecord, events[0], 0);
    for (int i = atoi(getenv("LAUNCHES")); i > 0; i--)
        CALL(cuLaunchKernel, kernel, l->blocks, 1, 1, l->threads, 1, 1, 0, 0, (Word)arguments, 0);
    CALL(cuEventRecord, events[1], 0);
    CALL(cuEventSynchronize, events[1]);
    float milliseconds;
    CALL(cuEventElapsedTime, (Word)&milliseconds, events[0], events[1]);
    fprintf(stderr, "%g\n", milliseconds / 1000);
}
