#include "cuda.h"
#pragma clang fp contract(off)

// Each thread's ray against the same eight boxes: divisions, extremes and a square root.
KERNEL boxes(const float *in, float *out) {
    const float *ray = in + 48 + 6 * ID;
    float origin[3], inverse[3], nearest = __builtin_inff();
    for (int axis = 0; axis < 3; axis++) origin[axis] = ray[axis], inverse[axis] = 1 / ray[3 + axis];
#pragma unroll
    for (int box = 0; box < 8; box++) {
        float enter = 0.125f, leave = 1000;
        for (int axis = 0; axis < 3; axis++) {
            float near = (in[6 * box + axis] - origin[axis]) * inverse[axis];
            float far = (in[6 * box + 3 + axis] - origin[axis]) * inverse[axis];
            enter = __builtin_fmaxf(enter, __builtin_fminf(near, far));
            leave = __builtin_fminf(leave, __builtin_fmaxf(near, far));
        }
        if (enter <= leave && enter < nearest) nearest = enter;
    }
    out[ID] = nearest < 1000 ? __builtin_sqrtf(nearest) - __builtin_floorf(nearest) : -1;
}
