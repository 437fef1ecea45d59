/* A program for the example machines that needs no library. Each part checks its own result, and
 * `main` gives the number of the first part that is wrong, or 42. */

typedef unsigned long word; /* At least 32 bits, also where `int` has 16. */

static const char digits[] = "0123456789abcdef";
static volatile int seed = 7;
short table[12];
struct point { signed char x; unsigned char y; short z; long w; } points[3] = {
    {-1, 200, -300, 70000}, {2, 1, 5, -9}, {-128, 255, 32767, 1},
};

__attribute__((noinline)) static int fibonacci(int n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__attribute__((noinline)) word crc(const char *text) {
    word sum = 0xffffffff;
    for (; *text; text++) {
        sum ^= (unsigned char)*text;
        for (int bit = 0; bit < 8; bit++) sum = sum & 1 ? sum >> 1 ^ 0xedb88320 : sum >> 1;
    }
    return ~sum & 0xffffffff;
}

__attribute__((noinline)) void sort(short *items, int count, int (*is_before)(short, short)) {
    for (int i = 1; i < count; i++)
        for (int j = i; j > 0 && is_before(items[j], items[j - 1]); j--) {
            short held = items[j];
            items[j] = items[j - 1];
            items[j - 1] = held;
        }
}

static int is_less(short a, short b) { return a < b; }
int (*volatile order)(short, short) = is_less;

__attribute__((noinline)) int apply(int operation, int a, int b) {
    switch (operation) {
    case 0: return a + b;
    case 1: return a - b;
    case 2: return a & b;
    case 3: return a | b;
    case 4: return a ^ b;
    case 5: return a << 3;
    case 6: return a >> 2;
    case 7: return (unsigned)a < (unsigned)b;
    default: return -1;
    }
}

__attribute__((noinline)) long sum_of_points(int count) {
    long sum = 0;
    for (struct point *it = points; count--; it++) sum += (long)it->x + it->y + it->z + it->w;
    return sum;
}

__attribute__((noinline)) long long many(long long a, long long b, int c, int d, int e, int f) {
    return a - b + c - d + e - f;
}

int main(void) {
    if (fibonacci(seed + 5) != 144) return 1;
    if (crc(digits) != 0x68c4f033) return 2;
    for (int i = 0, next = seed; i < 12; i++) table[i] = (next = (next + 13) & 31) - 16;
    sort(table, seed + 5, order);
    for (int i = 1; i < 12; i++)
        if (table[i - 1] >= table[i]) return 3;
    static const short expected[] = {-14, -26, 4, -18, -22, -160, -5, 0, -1};
    for (int i = seed - 7; i < 9; i++)
        if (apply(i, -13 - seed, seed - 1) != expected[i]) return 4;
    if (sum_of_points(seed - 4) != 102793) return 5;
    if (many(0x100000000LL + seed, 0xfffffffeLL, seed, 2, 3, 4) != 13) return 6;
    return 42;
}
