/* A marked loop of quick syscalls in a random order:  syscall_mix CALLS */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "whylat/mark.h"

#define CALLS_AN_ITERATION 10

static void call_one(int fd)
{
    static char buffer[4096];
    struct stat status;
    long choice = random();

    switch (choice % 6) {
    case 0:
        syscall(SYS_read, fd, buffer, choice % sizeof(buffer));
        break;
    case 1:
        syscall(SYS_write, fd, buffer, sizeof(buffer));
        break;
    case 2:
        fstat(fd, &status);
        break;
    case 3:
        lseek(fd, 0, SEEK_SET);
        break;
    case 4:
        fcntl(fd, F_GETFL);
        break;
    default:
        getppid();
    }
}

int main(int argc, char **argv)
{
    int fd = open("/dev/zero", O_RDWR);

    if (argc != 2 || fd < 0)
        return EXIT_FAILURE;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left -= CALLS_AN_ITERATION) {
        struct whylat_span span = whylat_begin("calls");

        for (int i = 0; i < CALLS_AN_ITERATION; i++)
            call_one(fd);
        whylat_end(&span);
    }
    return EXIT_SUCCESS;
}
