// Calls the CUDA driver by name, and exits if the driver is missing or the call fails.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

// The driver's calls take integers and pointers alone, and return 0 on success.
typedef unsigned long Word;
typedef int Call(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

static void call(const char *name, const Word a[11]) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    Call *function = driver ? (Call *)dlsym(driver, name) : NULL;
    if (!function) {
        fprintf(stderr, "this check needs an sm_90 GPU and its driver: %s\n", dlerror());
        exit(1);
    }
    int status = function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10]);
    if (status) {
        fprintf(stderr, "%s failed with %d\n", name, status);
        exit(1);
    }
}
#define CALL(name, ...) call(#name, (Word[11]){__VA_ARGS__})
