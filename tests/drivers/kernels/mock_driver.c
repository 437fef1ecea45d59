// Stands in for NVIDIA's driver. It ignores the cubin, and runs the kernel of the same name that
// was compiled for this machine and linked with this file and cpu.c.
#include <stdlib.h>
#include <string.h>

#include "launch.h"

#define SUCCEEDS(name) int name(void) { return 0; }
SUCCEEDS(cuInit)
SUCCEEDS(cuDevicePrimaryCtxRetain)
SUCCEEDS(cuCtxSetCurrent)
SUCCEEDS(cuModuleLoadData)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuEventCreate)
SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventSynchronize)

int cuEventElapsedTime(float *milliseconds) { return *milliseconds = 2, 0; }
int cuModuleGetFunction(char **kernel, void *module, char *name) { return !(*kernel = strdup(name)); }
int cuMemAlloc_v2(void **address, size_t size) { return !(*address = malloc(size)); }
int cuMemFree_v2(void *address) { return free(address), 0; }
int cuMemcpyHtoD_v2(void *to, void *from, size_t size) { return !memcpy(to, from, size); }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { return !memcpy(to, from, size); }

int cuLaunchKernel(char *kernel, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                   unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared,
                   void *stream, void **values, void *extra) {
    struct launch l = {kernel, blocks, threads, *(void **)values[0], *(void **)values[1]};
    l.rest.n = *(int *)values[2], l.rest.a = *(float *)values[3];
    l.rest.b = *(double *)values[4], l.rest.key = *(long *)values[5];
    launch(&l);
    return blocks_y * blocks_z * threads_y * threads_z != 1 || shared || stream || extra;
}
