#include "sources/marks/mark_mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "sources/marks/mark_track.h"

/* Opening a device or a FIFO can act or block, and a hugetlbfs page can fail to appear. */
static int reopen_if_plain_memory(int file)
{
    struct stat status;
    struct statfs system;
    char path[64];

    if (fstat(file, &status) || fstatfs(file, &system))
        return -errno;
    if (!S_ISREG(status.st_mode) || system.f_type != TMPFS_MAGIC || status.st_nlink)
        return -EBADMSG;
    snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
    int reopened = open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK);
    return reopened < 0 ? -errno : reopened;
}

static int map_control(int file, struct mark_mapping *mapping)
{
    int seals = fcntl(file, F_GET_SEALS);
    struct stat status;

    if (seals < 0 || !(seals & F_SEAL_SHRINK))
        return seals ? -EBADMSG : -EAGAIN;
    if (fstat(file, &status) || status.st_size < WHYLAT_FIRST_BLOCK)
        return -EBADMSG;
    void *bytes = mmap(NULL, WHYLAT_FIRST_BLOCK, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (bytes == MAP_FAILED)
        return -errno;
    *mapping =
        (struct mark_mapping){.inode = status.st_ino, .size = WHYLAT_FIRST_BLOCK, .bytes = bytes};
    uint64_t magic = SHARED_READ(mapping->control->magic);
    if (magic != WHYLAT_MAGIC)
        return magic ? -EBADMSG : -EAGAIN;
    mapping->version = SHARED_READ(mapping->control->version);
    if (!mapping->version || mapping->version > WHYLAT_LAYOUT_VERSION)
        return -EPROTONOSUPPORT;
    return flock(file, LOCK_EX | LOCK_NB) ? -EBUSY : 0;
}

int mark_mapping_open(int file, struct mark_mapping *mapping)
{
    int reopened = reopen_if_plain_memory(file);

    *mapping = (struct mark_mapping){0};
    if (reopened < 0)
        return reopened;
    int error = map_control(reopened, mapping);

    close(reopened);
    if (error)
        mark_mapping_close(mapping);
    return error;
}

/* Past the file's end the kernel's copy fails, where ours would raise SIGBUS. */
static bool is_in_file(char *byte)
{
    char copy = 0;

    return process_vm_readv(getpid(), &(struct iovec){&copy, 1}, 1, &(struct iovec){byte, 1}, 1,
                            0) == 1;
}

int mark_mapping_extend(struct mark_mapping *mapping, size_t size)
{
    if (size <= mapping->size)
        return 0;
    if (size > WHYLAT_REGION_LIMIT)
        return -EBADMSG;
    char *bytes = mremap(mapping->bytes, mapping->size, size, MREMAP_MAYMOVE);
    if (bytes == MAP_FAILED)
        return -errno;
    mapping->bytes = bytes;
    if (!is_in_file(bytes + size - 1)) {
        mremap(bytes, size, mapping->size, 0);
        return -EBADMSG;
    }
    mapping->size = size;
    return 0;
}

void mark_mapping_close(struct mark_mapping *mapping)
{
    if (mapping->size)
        munmap(mapping->bytes, mapping->size);
    *mapping = (struct mark_mapping){0};
}
