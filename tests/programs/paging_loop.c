/*
 * paging_loop FILE | paging_loop --compact
 *
 * A marked loop whose last step reads every page of a mapped file, or compacts the memory of its
 * host. It prints "mapped START END".
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <whylat/mark.h>

#define QUIET_STEPS 200
#define PAGE_BYTES 4096

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: paging_loop FILE | --compact");
    int compacts = strcmp(argv[1], "--compact") == 0;
    int file = compacts ? open("/proc/sys/vm/compact_memory", O_WRONLY) : open(argv[1], O_RDONLY);
    off_t size = compacts ? 0 : lseek(file, 0, SEEK_END);
    volatile char *pages = size > 0 ? mmap(NULL, size, PROT_READ, MAP_SHARED, file, 0) : NULL;

    if (file < 0 || pages == MAP_FAILED)
        err(1, "%s", argv[1]);
    printf("mapped %p %p\n", (void *)pages, (void *)(pages + size));
    for (int step = 0; step <= QUIET_STEPS; step++) {
        WHYLAT_SCOPE("step");
        if (step < QUIET_STEPS)
            continue;
        if (compacts && write(file, "1", 1) != 1)
            err(1, "compact_memory");
        for (off_t offset = 0; offset < size; offset += PAGE_BYTES)
            (void)pages[offset];
    }
    return 0;
}
