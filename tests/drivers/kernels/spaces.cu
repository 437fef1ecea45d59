// Pointers of the address spaces, as numbers and in memory. No CPU has them, so ptxas is the judge.
#include "cuda.h"

#define GLOBAL __attribute__((address_space(1)))
#define SHARED __attribute__((address_space(3)))
#define LOCAL __attribute__((address_space(5)))

// The idiom of `__cvta_generic_to_shared`.
KERNEL offsets(const u32 *in, u32 *out) {
    __shared__ u32 cells[128];
    u32 t = threadIdx.x;
    volatile u32 *slots = out + 256;
    cells[t] = in[ID];
    slots[ID] = (u32)(u64)(SHARED void *)(void *)&cells[127 - t];
    __syncthreads();
    out[ID] = *(u32 *)(SHARED u32 *)(u64)slots[ID ^ 1] + ((SHARED u32 *)(u64)slots[ID | 3])[2];
}

// A pointer of each space is stored, and then read both as a pointer and as a number.
KERNEL stored(const u32 *in, u32 *out) {
    __shared__ u32 cells[128];
    u32 own[4], t = threadIdx.x, x = in[ID];
    for (u32 i = 0; i < 4; i++) own[i] = x + i;
    cells[t] = 3 * x;
    volatile u64 *numbers = (u64 *)(out + 256) + 3 * ID;
    *(GLOBAL const u32 *volatile *)&numbers[0] = (GLOBAL const u32 *)&in[ID + 1];
    *(SHARED u32 *volatile *)&numbers[1] = (SHARED u32 *)&cells[t ^ 5];
    *(LOCAL u32 *volatile *)&numbers[2] = (LOCAL u32 *)&own[x >> 30];
    __syncthreads();
    **(LOCAL u32 *volatile *)&numbers[2] ^= **(SHARED u32 *volatile *)&numbers[1];
    out[ID] = *(GLOBAL u32 *)numbers[0] + own[x & 3] + *(u32 *)(LOCAL u32 *)numbers[2];
    // Where a frame lies is each compiler's own choice.
    numbers[2] >>= 32;
}

// A generic pointer whose memory is not known becomes one of a space.
KERNEL narrowed(const u32 *in, u32 *out) {
    __shared__ u32 cells[128];
    u32 own[4], t = threadIdx.x, x = in[ID];
    for (u32 i = 0; i < 4; i++) own[i] = x * i;
    cells[t] = x;
    u32 *volatile *pointers = (u32 **)(out + 256) + 2 * ID;
    pointers[0] = &cells[127 - t], pointers[1] = &own[x >> 30];
    __syncthreads();
    SHARED u32 *cell = (SHARED u32 *)pointers[0];
    out[ID] = *cell + *(LOCAL u32 *)pointers[1] + (u32)(u64)cell + ((u32 *)cell == pointers[0]);
    pointers[1] = 0;
}
