#include "sources/marks/mark_mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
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

static int map_control(struct mark_mapping *mapping)
{
    int seals = fcntl(mapping->file, F_GET_SEALS);

    if (seals < 0 || !(seals & F_SEAL_SHRINK))
        return seals ? -EBADMSG : -EAGAIN;
    int error = mark_mapping_extend(mapping, WHYLAT_FIRST_BLOCK);
    if (error)
        return error;
    uint64_t magic = SHARED_READ(mapping->control->magic);
    if (magic != WHYLAT_MAGIC)
        return magic ? -EBADMSG : -EAGAIN;
    if (SHARED_READ(mapping->control->version) != WHYLAT_LAYOUT_VERSION)
        return -EPROTONOSUPPORT;
    return flock(mapping->file, LOCK_EX | LOCK_NB) ? -EBUSY : 0;
}

int mark_mapping_open(int file, struct mark_mapping *mapping)
{
    *mapping = (struct mark_mapping){.file = reopen_if_plain_memory(file)};
    int error = mapping->file < 0 ? mapping->file : map_control(mapping);

    if (error)
        mark_mapping_close(mapping);
    return error;
}

int mark_mapping_extend(struct mark_mapping *mapping, size_t size)
{
    struct stat status;

    if (size <= mapping->size)
        return 0;
    if (size > WHYLAT_REGION_LIMIT || fstat(mapping->file, &status) || (off_t)size > status.st_size)
        return -EBADMSG;
    void *bytes = mapping->size
                      ? mremap(mapping->bytes, mapping->size, size, MREMAP_MAYMOVE)
                      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, mapping->file, 0);
    if (bytes == MAP_FAILED)
        return -errno;
    mapping->bytes = bytes;
    mapping->size = size;
    return 0;
}

void mark_mapping_close(struct mark_mapping *mapping)
{
    if (mapping->size)
        munmap(mapping->bytes, mapping->size);
    if (mapping->file >= 0)
        close(mapping->file);
    *mapping = (struct mark_mapping){.file = -1};
}
