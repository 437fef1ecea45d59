/* Compresses generated text at several levels, and expands it again. */
#include <stdio.h>
#include <string.h>

#include "zlib.h"

enum { SIZE = 200000 };
static unsigned char text[SIZE], packed[SIZE + 1000], unpacked[SIZE];

int main(void) {
    static const char *const words[] = {"select ", "packet ", "the ", "form\n", "operand ", "0x", ", "};
    unsigned state = 1;
    for (int at = 0; at < SIZE - 10;) {
        state = state * 1664525 + 1013904223;
        const char *word = words[(state >> 20) % 7];
        memcpy(text + at, word, strlen(word));
        at += strlen(word);
        if (state >> 29 == 0)
            text[at++] = state >> 12;
    }
    for (int level = 0; level <= 9; level += level ? 4 : 1) {
        uLongf size = sizeof packed, restored = sizeof unpacked;
        if (compress2(packed, &size, text, SIZE, level) || uncompress(unpacked, &restored, packed, size))
            return 1;
        printf("level %d: %lu bytes, crc %lx, adler %lx, same %d\n", level, size, crc32(0, packed, size),
               adler32(1, unpacked, restored), !memcmp(text, unpacked, SIZE));
    }
    return 0;
}
