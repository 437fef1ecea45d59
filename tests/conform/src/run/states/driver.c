// Runs cases under qemu. Each comes on standard input, and its result goes to standard output.
//
// The code of a case stands in a page of filler, and no address that it may jump to is executable.
// So every case ends in a signal, whose context holds the registers and the address reached.
// qemu.rs has the other end of the two records below, and defines CODE and the RESERVED range.

typedef unsigned char u8;
typedef unsigned u32;
typedef unsigned long word;
typedef unsigned long long u64;

// Memory is mapped by the PAGE, searched for stores by the FRAME, and sent by the BLOCK.
enum { FRAME = 4096, BLOCK = 128, MOST_FRAMES = 256, MOST_BLOCKS = MOST_FRAMES * FRAME / BLOCK };
enum { READ = 63, WRITE = 64, EXIT = 93, SETITIMER = 103, SIGALTSTACK = 132, SIGACTION = 134 };
enum { SETRLIMIT = 261, MUNMAP = 215, MMAP = 222 };
enum { SIGILL = 4, SIGTRAP = 5, SIGBUS = 7, SIGFPE = 8, SIGSEGV = 11 };

struct block { u64 address, data[BLOCK / 8]; };

// The registers follow each header, and then the blocks of memory.
struct {
    struct { u32 code_size, state_size, blocks, is_new_code; u8 code[112]; } header;
    u8 body[8192 + MOST_BLOCKS * sizeof(struct block)];
} input __attribute__((aligned(128)));

struct {
    struct { u64 pc; u32 blocks; u8 padding[116]; } header;
    u8 body[8192 + MOST_BLOCKS * sizeof(struct block)];
} output __attribute__((aligned(128)));

static word frames[MOST_FRAMES], frame_count;
static u8 stack[1 << 16] __attribute__((aligned(16)));

// What follows gives PAGE, FILLER, `call`, `handler`, and these:
// the address that a case has reached, and its registers into `output`;
static word save(word *context);
// the start of the case in `input`.
static void start(u8 *information, word *context);

#ifdef __hexagon__
#include "hexagon.h"
#elif defined __aarch64__
#include "aarch64.h"
#else
#include "riscv.h"
#endif

static void transfer(word direction, void *bytes, word size) {
    while (size != 0) {
        long moved = call(direction, direction == WRITE, (word)bytes, size, 0, 0, 0);
        if (moved <= 0) call(EXIT, 0, 0, 0, 0, 0, 0);
        bytes = (u8 *)bytes + moved, size -= moved;
    }
}

static int map_at(word page, word rights) {
    enum { FIXED_PRIVATE_ANONYMOUS = 0x32 };
    return call(MMAP, page, PAGE, rights, FIXED_PRIVATE_ANONYMOUS, -1, 0) == page;
}

// Makes the frame of `address` one of this case's. Gives whether it was not, and now is.
static int map(word address) {
    word frame = address & -FRAME, is_mapped = 0;
    for (word i = 0; i < frame_count; i++) {
        if (frames[i] == frame) return 0;
        is_mapped |= (frames[i] ^ frame) < PAGE;
    }
    if ((frame >= RESERVED_START && frame < RESERVED_END) || frame >= ADDRESS_END) return 0;
    if ((frame ^ CODE) < PAGE) return 0;
    if (frame_count == MOST_FRAMES || !(is_mapped || map_at(frame & -PAGE, 3))) return 0;
    frames[frame_count++] = frame;
    return 1;
}

static void fill_memory(void) {
    for (word i = 0; i < frame_count; i++)
        for (word at = 0; at < FRAME; at += 8) *(volatile u64 *)(frames[i] + at) = 0;
    struct block *blocks = (struct block *)(input.body + input.header.state_size);
    for (word i = 0; i < input.header.blocks; i++) {
        map(blocks[i].address);
        volatile u64 *to = (u64 *)(word)blocks[i].address;
        for (word j = 0; j < BLOCK / 8; j++) to[j] = blocks[i].data[j];
    }
}

// Writes the result, with every block of memory that is not zero.
static void report(word pc) {
    struct block *blocks = (struct block *)(output.body + input.header.state_size), *next = blocks;
    for (word i = 0; i < frame_count; i++) {
        for (word at = 0; at < FRAME; at += BLOCK) {
            u64 *from = (u64 *)(frames[i] + at), any = 0;
            for (word j = 0; j < BLOCK / 8; j++) any |= from[j];
            if (any == 0) continue;
            next->address = frames[i] + at;
            for (word j = 0; j < BLOCK / 8; j++) next->data[j] = ((volatile u64 *)from)[j];
            next++;
        }
    }
    for (word i = 0; i < frame_count; i++) call(MUNMAP, frames[i] & -PAGE, PAGE, 0, 0, 0, 0);
    frame_count = 0;
    output.header.pc = pc, output.header.blocks = next - blocks;
    transfer(WRITE, &output, (u8 *)next - (u8 *)&output);
}

static void read_case(void) {
    transfer(READ, &input.header, sizeof input.header);
    word size = input.header.state_size + input.header.blocks * sizeof(struct block);
    transfer(READ, input.body, size);
    if (!input.header.is_new_code) return;
    for (word at = 0; at < sizeof input.header.code; at += 4) *(volatile u32 *)(CODE + at) = FILLER;
    for (word at = 0; at < input.header.code_size; at++)
        *(volatile u8 *)(CODE + at) = input.header.code[at];
    // Code that never ends takes qemu down after five seconds of CPU time.
    static word timer[8] = {0, 0, 5, 0};
    call(SETITIMER, 1, (word)timer, 0, 0, 0, 0);
}

// Ends one case and starts the next. A case that has touched a page which isagen's run did not is
// run again with zeros there: only what it stores or computes can be a difference.
void on_signal(int signal, u8 *information, word *context) {
    if (input.header.code_size != 0) {
        word pc = save(context), address = *(word *)(information + (sizeof(word) == 8 ? 16 : 12));
        int is_data_fault = signal == SIGSEGV && pc - CODE < input.header.code_size;
        if (!is_data_fault || !map(address)) report(pc), read_case();
    } else {
        // The page through which a handler would return is no place for a case to land.
        call(MUNMAP, (word)__builtin_return_address(0) & -PAGE, PAGE, 0, 0, 0, 0);
        read_case();
    }
    fill_memory();
    start(information, context);
}

void _start(void) {
    enum { SIGINFO_ONSTACK_NODEFER = 0x48000004, CORE_SIZE = 4 };
    static u64 no_core[2];
    static word own_stack[3] = {(word)stack, 0, sizeof stack};
    static word action[8] = {(word)handler, SIGINFO_ONSTACK_NODEFER};
    static const u8 signals[] = {SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV};
    call(SETRLIMIT, 0, CORE_SIZE, (word)no_core, 0, 0, 0);
    call(SIGALTSTACK, (word)own_stack, 0, 0, 0, 0, 0);
    for (word i = 0; i < sizeof signals; i++) call(SIGACTION, signals[i], (word)action, 0, 8, 0, 0);
    map_at(CODE & -PAGE, 7);
    for (word at = 0; at < PAGE; at += 4) *(volatile u32 *)((CODE & -PAGE) + at) = FILLER;
    ((void (*)(void))CODE)();
}
