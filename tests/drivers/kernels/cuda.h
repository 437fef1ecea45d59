// What CUDA's own headers would declare.
#include <__clang_cuda_builtin_vars.h>

#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define KERNEL extern "C" __global__ void
#define INLINE static __device__ inline __attribute__((always_inline))
#define ID (blockIdx.x * blockDim.x + threadIdx.x)

typedef unsigned u32;
typedef unsigned long long u64;
typedef long long i64;
