/* A small JIT: it names its code in /tmp/perf-PID.map, and sleeps and spins in it until killed. */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "whylat/mark.h"

/* The code counts down from 2^20, and then calls its argument from a frame of its own. */
#if defined(__x86_64__)
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xb9, 0,    0,    0x10, 0,
                                     0xff, 0xc9, 0x75, 0xfc, 0xff, 0xd7, 0x5d, 0xc3};
#else
static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0x52a00201, 0x71000421,
                                0x54ffffe1, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#endif

static void rest(void)
{
    static unsigned calls;

    if (++calls % 50 == 0)
        usleep(20000);
}

int main(void)
{
    char *memory =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[64];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (!map || memory == MAP_FAILED)
        return 1;
    memcpy(memory, code, sizeof(code));
    __builtin___clear_cache(memory, memory + sizeof(code));
    fprintf(map, "%p 100 Book.discarded\n%lx %zx Book.match(int, long)\n", (void *)memory,
            (unsigned long)memory, sizeof(code));
    fclose(map);
    puts("compiled");
    fflush(stdout);
    for (unsigned step = 1;; step++) {
        WHYLAT_SCOPE("match");
        for (int calls = step % 20 ? 1 : 10; calls; calls--)
            ((void (*)(void (*)(void)))memory)(rest);
    }
}
