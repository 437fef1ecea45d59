// What the linker keeps, drops and joins: comdats, retained variables, named sections and aliases.

extern "C" int printf(const char *, ...);

// Both objects have these, and the program must have one of each.
__attribute__((used, section("entries"))) inline int entry = 1;
inline int started;
inline int once = ++started;
__attribute__((noinline)) inline int pick(int which) {
    switch (which) {
    case 0: return printf("zero\n");
    case 1: return started;
    case 2: return entry + 5;
    case 3: return once * 9;
    case 4: return printf("%d\n", which);
    }
    return 0;
}
extern "C" int hook();
int ours();

#ifdef OURS
__attribute__((used, retain, section("plugins"))) static const int one = 1;
__attribute__((used, retain, section("plugins"))) static const int two = 2;

// The first needs no relocation and the second does, so they differ in their flags.
static int target = 5;
__attribute__((section("table"), used)) extern const long first = 1;
__attribute__((section("table"), used)) extern int *const second = &target;

#pragma clang section bss = "zeros" data = "values" rodata = "fixed" text = "code"
int zeroed, set = 1;
extern const int constant = 2;
int placed() { return zeroed + set; }
#pragma clang section bss = "" data = "" rodata = "" text = ""

extern "C" __attribute__((weak, noinline)) int hook() { return 1; }
static int own_hook() __attribute__((alias("hook")));

int ours() {
    int (*volatile pointer)() = own_hook;
    int *const *volatile indirect = &second;
    return printf("%d %d %d %d %d\n", hook(), own_hook(), pointer(), **indirect, pick(3) + pick(**indirect));
}
#else
#define SPAN(name) extern "C" char __start_##name[] __attribute__((weak)), __stop_##name[] __attribute__((weak));
#define HOLDS(name, address) (__start_##name <= (char *)(address) && (char *)(address) < __stop_##name)
SPAN(entries) SPAN(plugins) SPAN(zeros) SPAN(values) SPAN(fixed) SPAN(code)

extern int zeroed, set;
extern const int constant;
int placed();
extern "C" int hook() { return 2; }

int main() {
    ours();
    printf("%d bytes of entries, %d of plugins, started %d times, %d\n", int(__stop_entries - __start_entries),
           int(__stop_plugins - __start_plugins), started, pick(2));
    printf("%d %d %d %d\n", HOLDS(zeros, &zeroed), HOLDS(values, &set), HOLDS(fixed, &constant), HOLDS(code, placed));
}
#endif
