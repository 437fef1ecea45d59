/* Prints the bits of what the functions of the `floats` check give. */
#include <math.h>
#include <stdio.h>

void chain(const double *in, double *out);
float least(float, float);
double scale = 0.37;

/* Stands in for the C library's, so that the values stay finite. */
double exp(double x) { return x / (1 + x * x); }

static void print(double x) { x == x ? printf("%a\n", x) : puts("nan"); }

int main(void) {
    static const float values[] = {NAN, -INFINITY, -1.5f, 2, INFINITY};
    for (double in = -1.3; in < 2; in += 0.9) {
        double out[200];
        chain(&in, out);
        for (int i = 0; i < 200; i++)
            print(out[i]);
    }
    for (int i = 0; i < 25; i++)
        print(least(values[i / 5], values[i % 5]));
    return 0;
}
