// A shared library that is loaded late: its thread-local variables and its aliases.

#ifdef OURS
__thread char buffer[8192];
static __thread int count = 40;
extern __thread int from_program;
int step(void) { return ++count + ++buffer[8191] + from_program; }

int answer(void) { return 42; }
int second(void) __attribute__((alias("answer")));
int third(void) __attribute__((alias("second")));
int numbers[4] = {1, 2, 3, 4};
extern int also[4] __attribute__((alias("numbers")));
#else
#define _GNU_SOURCE
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>

__thread int from_program = 100;
static int (*step)(void);
static void *thread(void *unused) { printf("another thread %d\n", step()); return 0; }

int main(void) {
    void *library = dlopen("./library.so", RTLD_NOW);
    if (!library) return puts(dlerror());
    step = dlsym(library, "step");
    step();
    pthread_t id;
    pthread_create(&id, 0, thread, 0);
    pthread_join(id, 0);
    printf("this thread %d\n", step());
    for (const char *const *name = (const char *[]){"third", "also", 0}; *name; name++) {
        Dl_info where;
        ElfW(Sym) *symbol;
        dladdr1(dlsym(library, *name), &where, (void **)&symbol, RTLD_DL_SYMENT);
        int type = ELF64_ST_TYPE(symbol->st_info);
        printf("%s: type %d, size %d\n", *name, type, type == STT_FUNC ? 0 : (int)symbol->st_size);
    }
}
#endif
