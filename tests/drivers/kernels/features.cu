// Each kernel reads 8 words for each thread and writes at most as many.
#include "cuda.h"

__device__ u32 primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
__device__ u64 scratch[512];
__constant__ double weights[2] = {0.5, -3};

KERNEL variables(const u32 *in, u32 *out) {
    scratch[ID] += primes[in[ID] % 8];
    __syncthreads();
    out[ID] = scratch[ID ^ 1] + scratch[511] + (int)(8 * weights[in[ID] & 1]) + gridDim.x + blockDim.y;
}

KERNEL locals(const u32 *in, u32 *out) {
    u32 counts[40] = {};
    unsigned char bytes[67];
    __builtin_memset(bytes, in[0], sizeof bytes);
    __builtin_memcpy(bytes + 1, in + ID, in[ID] % 17);
    for (u32 i = 0; i < in[ID] % 23; i++) counts[in[ID + i] % 40] += i + bytes[in[i] % 67];
    u32 sum = 0;
    for (u32 *p = counts + in[ID] % 5; p < counts + 40; p += 3) sum = sum * 3 + *p;
    out[ID] = sum;
}

// One pointer into any of three memories, and pointers that pass through memory.
KERNEL anywhere(const u32 *in, u32 *out) {
    __shared__ u32 cells[256];
    __shared__ u32 *pointers[256];
    u32 own[4], t = threadIdx.x, x = in[ID];
    for (u32 i = 0; i < 4; i++) own[i] = i;
    cells[t] = 5;
    u32 *p = x % 3 == 0 ? &own[x >> 30] : x % 3 == 1 ? &cells[t] : &out[ID];
    *p += x;
    pointers[t] = p;
    __syncthreads();
    *(volatile u32 *)pointers[t] ^= 9;
    ((signed char *)pointers[t])[1] -= 3;
    ((unsigned short *)pointers[t])[1] >>= 1;
    out[ID] += own[x >> 30] + 3 * cells[t] + (pointers[t] == &cells[t]) + (&cells[t] - cells);
}

template <typename T> INLINE void narrow(T *cells, const u32 *in, u32 *out) {
    for (u32 i = 0; i < 4; i++) cells[i] = (T)(int)in[ID + i];
    __syncthreads();
    out[ID] = out[ID] * 7 + (u32)(i64)(cells[in[ID] % 4] / 4);
}

template <typename T> INLINE void everywhere(const u32 *in, u32 *out) {
    __shared__ T shared[512];
    __shared__ T *hidden[128];
    T own[4];
    narrow(own, in, out);
    narrow(shared + 4 * threadIdx.x, in, out);
    narrow((T *)(out + 512 + 8 * ID), in, out);
    hidden[threadIdx.x] = shared + 4 * threadIdx.x;
    __syncthreads();
    narrow(hidden[threadIdx.x], in, out);
}

KERNEL widths(const u32 *in, u32 *out) {
    everywhere<signed char>(in, out), everywhere<unsigned char>(in, out);
    everywhere<short>(in, out), everywhere<unsigned short>(in, out);
    everywhere<int>(in, out), everywhere<i64>(in, out), everywhere<double>(in, out);
}

extern "C" __device__ void numbered_barrier(u32) __asm__("llvm.nvvm.barrier.cta.sync.aligned.all");

// No result depends on the order of the threads.
KERNEL atomics(const u32 *in, u32 *out) {
    __shared__ int count, most;
    __shared__ float real;
    __shared__ i64 wide;
    __shared__ double exact;
    int x = in[ID] % 1000, *ints = (int *)out;
    if (threadIdx.x == 0) count = most = real = wide = exact = 0;
    __syncthreads();
    int before = __nvvm_atom_add_gen_i(&count, 1);
    __nvvm_atom_max_gen_i(&most, x);
    __nvvm_atom_add_gen_f(&real, x);
    __nvvm_atom_add_gen_ll(&wide, (i64)x << 30);
    __nvvm_atom_add_gen_d(&exact, x);
    __nvvm_membar_cta();
    __syncthreads();
    __nvvm_atom_add_gen_i(ints, before + count + most + (int)real + (int)(wide >> 28) + (int)exact);
    __nvvm_atom_xor_gen_i(ints + 1, x);
    __nvvm_atom_add_gen_i(ints + 2, __nvvm_atom_add_gen_i(ints + 3, 2));
    __nvvm_atom_add_gen_ll((i64 *)out + 2, __nvvm_atom_add_gen_ll((i64 *)out + 3, 1ll << 31));
    __nvvm_atom_add_gen_f((float *)out + 8, __nvvm_atom_add_gen_f((float *)out + 9, 1));
    __nvvm_atom_add_gen_d((double *)out + 5, __nvvm_atom_add_gen_d((double *)out + 6, 1));
    __nvvm_membar_gl();
    __nvvm_atom_add_gen_i(ints + 14, __nvvm_atom_cas_gen_i(ints + 15, 0, 7));
    __nvvm_atom_or_gen_ll((i64 *)out + 8, 1ll << x % 64);
    numbered_barrier(in[0] & 1);
    __nvvm_atom_add_gen_i(x & 1 ? &count : ints + 18, x);
    __nvvm_atom_add_gen_ll(x & 1 ? &wide : (i64 *)out + 10, x);
    __nvvm_membar_sys();
}

// Threads of one warp take a lock in turn.
KERNEL locked(const u32 *in, u32 *out) {
    volatile u32 *sum = out + 1;
    while (__nvvm_atom_cas_gen_i((int *)out, 0, 1)) {}
    *sum = *sum + in[ID];
    __nvvm_membar_gl();
    __nvvm_atom_xchg_gen_i((int *)out, 0);
}

// More live conditions than there are predicates.
KERNEL conditions(const u32 *in, u32 *out) {
    const u32 *x = in + 8 * ID;
    bool is[12];
#pragma unroll
    for (int i = 0; i < 12; i++) is[i] = x[i % 8] * (2 * i + 1) > x[(i + 3) % 8];
    u32 sum = 0;
#pragma nounroll
    for (u32 round = 0; round < x[0] % 4 + 1; round++) {
#pragma unroll
        for (int i = 0; i < 12; i++) sum = is[i] ? sum * 3 + round : sum ^ sum >> (i + 1);
    }
    if (x[1] == 0x12345 && x[2] == 0x12345) __builtin_trap();
    out[ID] = sum;
}
