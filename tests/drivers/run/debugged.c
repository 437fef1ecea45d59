/* A program for a debugger to stop, look into and change. */
int total;

static void add(int step, double scale) { total += step * scale; }

int main(void) {
    for (int step = 1; step <= 3; step++)
        add(step, 2.5);
    return total;
}
