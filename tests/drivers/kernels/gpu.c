// Runs a kernel of a cubin on the first GPU, through the CUDA driver.
#include <stdio.h>
#include <stdlib.h>

#include "driver.h"
#include "launch.h"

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
