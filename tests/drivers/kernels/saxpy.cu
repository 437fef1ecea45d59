#include "cuda.h"

KERNEL saxpy(const float *x, float *y, int n, float a) {
    int i = ID;
    if (i < n) y[i] = a * x[i] + y[i];
}
