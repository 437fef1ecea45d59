/* Uses the C library's files, memory, clocks and signals in an empty working folder, and prints
   what is the same on every Linux. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

/* Prints a call with its result, or with its error. */
#define SHOW(call) (errno = 0, show(#call, (long long)(call)))

static long long show(const char *text, long long result) {
    printf("%s = %lld, errno %d\n", text, result, result == -1 ? errno : 0);
    return result;
}

static int by_value(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static void descriptors(void) {
    char text[16] = "";
    struct stat status, other;
    int file = open("data", O_RDWR | O_CREAT | O_EXCL, 0600);
    SHOW(open("data", O_RDWR | O_CREAT | O_EXCL, 0600));
    SHOW(writev(file, (struct iovec[]){{"abc", 3}, {0, 0}, {"defgh", 5}}, 3));
    SHOW(pwrite(file, "XY", 2, 2));
    SHOW(lseek(file, 0, SEEK_CUR));
    SHOW(pread(file, text, 15, 1));
    puts(text);
    SHOW(lseek(file, 5LL << 30, SEEK_SET));
    SHOW(lseek(file, -3, SEEK_END));
    SHOW(lseek(file, -30, SEEK_CUR));
    int copy = dup(file);
    SHOW(read(copy, text, 15));
    SHOW(read(file, text, 15));
    SHOW(pread(file, text, 1, 1LL << 32));
    SHOW(ftruncate(file, 5000));
    SHOW(fsync(file));
    SHOW(fstat(file, &status) | stat("data", &other));
    printf("%lld %o %d %d\n", (long long)status.st_size, status.st_mode, (int)status.st_nlink,
           status.st_ino == other.st_ino && status.st_dev == other.st_dev);
    SHOW(llabs(status.st_mtime - time(0)) < 100);
    struct flock lock = {.l_type = F_WRLCK, .l_start = 1 << 30, .l_len = 2};
    SHOW(fcntl(file, F_SETLK, &lock));
    SHOW(fcntl(file, F_GETLK, &lock) | lock.l_type);
    SHOW(fcntl(file, F_GETFL) & O_ACCMODE);
    SHOW(fcntl(fcntl(file, F_DUPFD_CLOEXEC, 50), F_GETFD));
    SHOW(dup2(file, 60));
    SHOW(poll((struct pollfd[]){{file, POLLIN}, {99, POLLIN}, {-1, POLLIN}}, 3, 0));
    char *mapped = mmap(0, 5000, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    mapped[0] = '!';
    SHOW(pread(file, text, 1, 0));
    printf("%s %c\n", mapped, text[0]);
    SHOW(isatty(file));
    SHOW(close(copy) | close(copy));
    SHOW(write(open("data", O_RDONLY), "x", 1));
    SHOW(write(open("data", O_WRONLY | O_APPEND), "x", 1) + lseek(file, 0, SEEK_END));
    SHOW(lseek(open("data", O_WRONLY | O_TRUNC), 0, SEEK_END));
}

static void paths(void) {
    char here[4096], real[4096];
    struct dirent **names;
    SHOW(mkdir("folder", 0755));
    SHOW(mkdir("folder", 0755));
    SHOW(rename("data", "folder/moved"));
    SHOW(access("data", F_OK));
    SHOW(access("folder/../folder/moved", R_OK | W_OK));
    SHOW(access("folder/moved", X_OK));
    SHOW(open("folder/moved/", O_RDONLY));
    SHOW(open("folder/moved", O_RDONLY | O_DIRECTORY));
    SHOW(open("folder", O_WRONLY));
    SHOW(readlink("folder", real, sizeof real));
    SHOW(rmdir("folder"));
    for (int at = 0, count = scandir("folder", &names, 0, alphasort); at < count; at++)
        printf("%s %d\n", names[at]->d_name, names[at]->d_type);
    size_t length = strlen(getcwd(here, sizeof here));
    SHOW(chdir("folder"));
    puts(getcwd(real, sizeof real) + length);
    puts(realpath("../folder/./moved", real) + length);
    SHOW(unlinkat(open("..", O_RDONLY), "folder/moved", 0));
    SHOW(chdir("..") | rmdir("folder"));
}

static void memory(void) {
    enum { SIZE = 1 << 20, COUNT = 5000 };
    char *block = 0;
    for (int size = 1; size <= 8 * SIZE; size *= 2)
        (block = realloc(block, size))[size - 1] = size % 101;
    SHOW(block[0] + block[1023] + block[SIZE - 1]);
    free(block);
    block = mmap(0, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(block, 1, SIZE);
    SHOW(mprotect(block + 1, SIZE, PROT_READ));
    SHOW(mmap(block, SIZE / 2, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == block);
    SHOW(block[0] * 10 + block[SIZE / 2]);
    SHOW(munmap(block, SIZE));
    int *numbers = calloc(COUNT, sizeof *numbers);
    for (int at = 0; at < COUNT; at++)
        numbers[at] += at * 7919 % 10007;
    qsort(numbers, COUNT, sizeof *numbers, by_value);
    SHOW(numbers[COUNT / 2]);
}

static void process(void) {
    static __thread int local = 41;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct timespec before, after;
    struct utsname names;
    sigset_t set;
    SHOW(++local);
    SHOW(pthread_mutex_lock(&mutex) | pthread_mutex_unlock(&mutex));
    SHOW(clock_gettime(CLOCK_MONOTONIC, &before) | usleep(20000));
    SHOW(clock_gettime(CLOCK_MONOTONIC, &after));
    SHOW((after.tv_sec - before.tv_sec) * 1000000000LL + after.tv_nsec - before.tv_nsec >= 2e7);
    SHOW(clock() >= 0);
    SHOW(uname(&names) | strcmp(names.sysname, "Linux"));
    SHOW(getentropy(&before, sizeof before));
    SHOW(signal(SIGUSR1, SIG_IGN) == SIG_DFL && signal(SIGUSR1, SIG_IGN) == SIG_IGN);
    SHOW(raise(SIGUSR1));
    SHOW(sigemptyset(&set) | sigaddset(&set, SIGTERM) | sigprocmask(SIG_BLOCK, &set, 0));
    SHOW(raise(SIGTERM));
}

int main(int count, char **arguments) {
    char line[32];
    for (int at = 1; at < count; at++)
        printf("[%s]\n", arguments[at]);
    while (fgets(line, sizeof line, stdin))
        printf("read %s", line);
    descriptors();
    paths();
    memory();
    process();
    return 42;
}
