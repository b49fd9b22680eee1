#include "host/small_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int read_text(char *out, size_t size, const char *path_format, va_list arguments)
{
    char path[PATH_MAX];
    size_t used = 0;
    ssize_t got = 0;

    out[0] = '\0';
    if (vsnprintf(path, sizeof(path), path_format, arguments) >= (int)sizeof(path))
        return -ENAMETOOLONG;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    while (used + 1 < size && (got = read(fd, out + used, size - used - 1)) > 0)
        used += (size_t)got;
    int error = got < 0 ? -errno : 0;
    close(fd);
    while (used > 0 && (error || isspace((unsigned char)out[used - 1])))
        used--;
    out[used] = '\0';
    return error;
}

#define READ_TEXT(out, size, path_format)                                                          \
    ({                                                                                             \
        va_list arguments;                                                                         \
        va_start(arguments, path_format);                                                          \
        int read_error = read_text(out, size, path_format, arguments);                             \
        va_end(arguments);                                                                         \
        read_error;                                                                                \
    })

int small_file_text(char *out, size_t size, const char *path_format, ...)
{
    return READ_TEXT(out, size, path_format);
}

int small_file_number(int64_t *value, const char *path_format, ...)
{
    char text[64];
    char *rest = NULL;
    int error = READ_TEXT(text, sizeof(text), path_format);

    if (error)
        return error;
    *value = strtoll(text, &rest, strncmp(text, "0x", 2) == 0 ? 16 : 10);
    return rest == text ? -EINVAL : 0;
}

int small_file_cpus(struct cpu_mask *mask, const char *path_format, ...)
{
    char text[4096];
    int error = READ_TEXT(text, sizeof(text), path_format);

    /* An unset nohz_full reads "(null)". */
    int parse_error = cpu_mask_parse(strcmp(text, "(null)") == 0 ? "" : text, mask);
    return error ? error : parse_error;
}
