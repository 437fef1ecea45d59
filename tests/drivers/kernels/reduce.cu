#include "cuda.h"

// Sums within each block in shared memory, and then across the blocks.
KERNEL reduce(const float *x, float *sum, int n) {
    __shared__ float part[256];
    u32 t = threadIdx.x;
    int i = ID;
    part[t] = i < n ? x[i] : 0;
    __syncthreads();
    for (u32 step = blockDim.x / 2; step > 0; step >>= 1) {
        if (t < step) part[t] += part[t + step];
        __syncthreads();
    }
    if (t == 0) __nvvm_atom_add_gen_f(sum, part[0]);
}
