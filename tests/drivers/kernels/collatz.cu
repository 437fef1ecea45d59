#include "cuda.h"

// A loop that each thread leaves at its own time, before a barrier.
KERNEL collatz(const u32 *in, u32 *out) {
    __shared__ u32 steps[256];
    u32 value = in[ID] % 1000 + 1, count = 0;
    for (; value != 1; count++) value = value & 1 ? 3 * value + 1 : value / 2;
    steps[threadIdx.x] = count;
    __syncthreads();
    out[ID] = count << 16 | steps[blockDim.x - 1 - threadIdx.x];
}
