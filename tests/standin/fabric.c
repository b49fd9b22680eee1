/* The folder that all processes on one fabric share: its state, its FIFOs and its log. */
#include "standin.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define FOLDER_VARIABLE "STANDIN_FABRIC"

struct fabric *fabric;

void fabric_die(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    fputs("stand-in: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    abort();
}

static const char *path_of(const char *kind, int number)
{
    static char path[PATH_MAX];
    const char *folder = getenv(FOLDER_VARIABLE);

    if (!folder)
        fabric_die(FOLDER_VARIABLE " is not set");
    snprintf(path, sizeof(path), "%s/%s-%d", folder, kind, number);
    return path;
}

int fabric_open(const char *kind, int number)
{
    int fd = open(path_of(kind, number), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

    if (fd < 0)
        fabric_die("cannot open %s: %m", path_of(kind, number));
    return fd;
}

void fabric_join(void)
{
    if (fabric)
        return;
    int fd = fabric_open("state", 0);

    fabric = mmap(NULL, sizeof(*fabric), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (fabric == MAP_FAILED || ftruncate(fd, sizeof(*fabric)))
        fabric_die("cannot map the fabric: %m");
    close(fd);
}

void fabric_log(const char *format, ...)
{
    FILE *log = fdopen(fabric_open("log", 0), "a");
    va_list arguments;

    va_start(arguments, format);
    vfprintf(log, format, arguments);
    va_end(arguments);
    fputs("\n", log);
    fclose(log);
}

int fabric_take_slot(_Atomic int *count)
{
    int slot = ++*count;

    if (slot >= SLOTS)
        fabric_die("this fabric is used up; start another");
    return slot;
}

int fabric_new_fifo(const char *kind, int *number)
{
    *number = ++fabric->fifo_count;
    if (mkfifo(path_of(kind, *number), 0600))
        fabric_die("cannot make a FIFO: %m");
    return fabric_open(kind, *number);
}

void fabric_send(const char *kind, int number, const void *bytes, size_t length)
{
    int fd = fabric_open(kind, number);

    if (write(fd, bytes, length) != (ssize_t)length)
        fabric_die("cannot send an event: %m");
    close(fd);
}
