#include "symbols/regular_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int regular_file_open(int root, const char *path, uint64_t inode)
{
    int handle =
        openat(root, root == AT_FDCWD ? path : path + strspn(path, "/"), O_PATH | O_CLOEXEC);
    struct stat status;
    char link[64];
    int fd = -ENOEXEC;

    if (handle < 0)
        return -errno;
    /* Overlay file systems put the layer in the high bits of an inode's number. */
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) &&
        (!inode || (uint32_t)status.st_ino == (uint32_t)inode)) {
        snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
        fd = open(link, O_RDONLY | O_CLOEXEC);
        fd = fd < 0 ? -errno : fd;
    }
    close(handle);
    return fd;
}
