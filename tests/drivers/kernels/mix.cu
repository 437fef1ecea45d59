#include "cuda.h"

// 64-bit sums, products, shifts and comparisons.
KERNEL mix(const u64 *in, u64 *out, int n, float, double, u64 key) {
    int i = ID;
    if (i >= n) return;
    u64 x = in[i] + key, y = in[i + 1];
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    x ^= x >> 31;
    u64 high = (unsigned __int128)x * y >> 64;
    i64 shifted = (i64)x >> (y & 63);
    out[i] = (x < y ? high : x * y - high) + shifted + (y << 7 | y >> 57);
}
