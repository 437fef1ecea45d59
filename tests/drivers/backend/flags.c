// A little of everything that a flag for code generation may change. It is compiled, never run.

#include <stdarg.h>

struct pair { int first; short second; char third : 3; };
enum colour { RED, GREEN };

int puts(const char *);
void use(void *);
extern int elsewhere;
extern __thread int theirs;
extern int maybe __attribute__((weak));

int tentative, zero = 0, table[40] = {1, 2, 3};
int (*callback)(int);
__thread int ours;
enum colour shade;
const char *const names[] = {"one", "two"};
static const int unused = 7;

__attribute__((constructor)) static void start(void) { puts("start"); }

int large(void) {
    char buffer[100000];
    use(buffer);
    return callback(1) + 1;
}

int varying(int size) {
    char buffer[size];
    use(buffer);
    return buffer[0];
}

long keeps(long a, long b, long c, long d) {
    use(0);
    return a * b + c * d / (a | 1);
}

int choose(int which, char letter) {
    switch (which) {
    case 0: return puts(names[letter & 1]) + 1;
    case 1: return elsewhere;
    case 2: return ours++;
    case 3: return theirs;
    case 4: return &maybe ? maybe : tentative;
    case 5: return table[letter];
    case 6: return large() << letter;
    case 7: __builtin_trap();
    }
    return shade + zero;
}

double real(double a, double b, float c) { return a * b + c / 3.0f + __builtin_sqrt(a) + 0.1; }

int sum(int count, ...) {
    va_list list;
    va_start(list, count);
    int total = 0;
    while (count--) total += va_arg(list, int);
    va_end(list);
    return total;
}

int forward(struct pair *pair) { return choose(pair->first, pair->third); }
void copy(struct pair *to, const struct pair *from) { *to = *from; }
void step(int *counter) { counter[1] += 3; __atomic_fetch_add(counter, 1, __ATOMIC_SEQ_CST); }
int leaf(int a) { return a + 1; }
int framed(int a) { volatile int cells[4]; cells[a & 3] = a; return cells[1]; }
