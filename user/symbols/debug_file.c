#include "symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/macros.h"
#include "symbols/regular_file.h"

#define SYSTEM_DIRECTORY "/usr/lib/debug"
#define LONGEST_BUILD_ID 64

static bool has_checksum(int fd, unsigned expected)
{
    unsigned char block[16384];
    uLong checksum = 0;
    off_t offset = 0;

    for (ssize_t got; (got = pread(fd, block, sizeof(block), offset)) > 0; offset += got)
        checksum = crc32(checksum, block, (uInt)got);
    return checksum == expected;
}

static bool belongs(const struct debug_search *search, int fd)
{
    if (!search->build_id_length)
        return has_checksum(fd, search->link_checksum);

    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    const void *id = NULL;
    bool same = elf && dwelf_elf_gnu_build_id(elf, &id) == (ssize_t)search->build_id_length &&
                memcmp(id, search->build_id, search->build_id_length) == 0;
    elf_end(elf);
    return same;
}

/* Looks in the process's own file system, then in ours. */
PRINTF_LIKE(2) static int try_path(const struct debug_search *search, const char *format, ...)
{
    const int roots[] = {search->root, AT_FDCWD};
    char path[2 * PATH_MAX];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    for (size_t i = search->root == AT_FDCWD; i < ARRAY_SIZE(roots); i++) {
        int fd = regular_file_open(roots[i], path, 0);

        if (fd >= 0 && belongs(search, fd))
            return fd;
        if (fd >= 0)
            close(fd);
    }
    return -1;
}

static int by_build_id(const struct debug_search *search, const char *directory)
{
    char hex[2 * LONGEST_BUILD_ID + 1];

    if (!directory || search->build_id_length < 2 || search->build_id_length > LONGEST_BUILD_ID)
        return -1;
    for (size_t i = 0; i < search->build_id_length; i++)
        snprintf(hex + 2 * i, 3, "%02x", search->build_id[i]);
    return try_path(search, "%s/.build-id/%.2s/%s.debug", directory, hex, hex + 2);
}

int debug_file_open(const struct debug_search *search)
{
    static const char *const around_folder[][2] = {
        {"", ""}, {"", ".debug/"}, {SYSTEM_DIRECTORY, ""}};
    const char *slash = strrchr(search->path, '/');
    int folder_length = slash ? (int)(slash + 1 - search->path) : 0;
    int fd = by_build_id(search, secure_getenv(DEBUG_DIRECTORY_VARIABLE));

    if (fd < 0)
        fd = by_build_id(search, SYSTEM_DIRECTORY);
    for (size_t i = 0; i < ARRAY_SIZE(around_folder) && fd < 0 && search->link; i++)
        fd = try_path(search, "%s%.*s%s%s", around_folder[i][0], folder_length, search->path,
                      around_folder[i][1], search->link);
    return fd;
}
