#include "store/draft_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/random.h"

#define PRIVATE_MODE 0600
#define LONGEST_STEM (NAME_MAX - (int)sizeof(".XXXXXX.part"))
#define NAME_ATTEMPTS 100

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");

    return folder && *folder ? folder : "/tmp";
}

/* mkstemp takes no folder descriptor, and a path could lead elsewhere by now. */
static int create_in(struct draft_file *draft, int folder, const char *stem)
{
    uint64_t seed = clock_now_ns() ^ (uint64_t)getpid();
    int fd = -EEXIST;

    if (folder < 0)
        return -errno;
    for (int i = 0; i < NAME_ATTEMPTS && fd == -EEXIST; i++) {
        snprintf(draft->name, sizeof(draft->name), "%.*s.%06x.part", LONGEST_STEM, stem,
                 (unsigned)random_next(&seed) & 0xffffff);
        fd = openat(folder, draft->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, PRIVATE_MODE);
        fd = fd < 0 ? -errno : fd;
    }
    draft->folder = folder;
    if (fd < 0)
        draft_file_keep(draft);
    return fd;
}

int draft_file_create(struct draft_file *draft, const struct output_place *target, bool exists)
{
    const char *slash = strrchr(target->path, '/');
    int fd = create_in(draft, fcntl(target->folder, F_DUPFD_CLOEXEC, 0), target->name);

    snprintf(draft->path, sizeof(draft->path), "%.*s%s",
             slash ? (int)(slash - target->path) + 1 : 0, target->path, draft->name);
    if (!exists || (fd != -EACCES && fd != -EROFS && fd != -EPERM))
        return fd;
    int elsewhere =
        create_in(draft, open(temporary_folder(), O_PATH | O_DIRECTORY | O_CLOEXEC), target->name);

    snprintf(draft->path, sizeof(draft->path), "%s/%s", temporary_folder(), draft->name);
    return elsewhere < 0 ? fd : elsewhere;
}

/* The space is reserved first, so that a full disk leaves the old contents. */
static int copy_over(int old_fd, int fd)
{
    struct stat old;
    struct stat new;

    if (fstat(old_fd, &old) || fstat(fd, &new))
        return -errno;
    if ((old.st_mode & ALLPERMS) != PRIVATE_MODE && fchmod(old_fd, PRIVATE_MODE))
        return -errno;
    int error = new.st_size > old.st_size
                    ? -posix_fallocate(old_fd, old.st_size, new.st_size - old.st_size)
                    : 0;
    if (error)
        return ftruncate(old_fd, old.st_size) ? -errno : error;
    for (off_t done = 0; done < new.st_size;) {
        ssize_t copied = sendfile(old_fd, fd, &done, (size_t)(new.st_size - done));

        if (copied <= 0)
            return copied ? -errno : -EIO;
    }
    return ftruncate(old_fd, new.st_size) || fsync(old_fd) ? -errno : 0;
}

int draft_file_commit(struct draft_file *draft, int fd, const struct output_place *target,
                      int old_fd)
{
    /* Some file systems report a full disk only here. */
    if (fsync(fd))
        return -errno;
    if (!renameat(draft->folder, draft->name, target->folder, target->name)) {
        draft_file_keep(draft);
        return 0;
    }
    /* A file in a read-only folder, or one that is a mount point, can be written but not moved. */
    bool is_fixed =
        errno == EXDEV || errno == EACCES || errno == EROFS || errno == EPERM || errno == EBUSY;
    int error = is_fixed && old_fd >= 0 ? copy_over(old_fd, fd) : -errno;

    if (!error)
        draft_file_remove(draft);
    return error;
}

void draft_file_remove(struct draft_file *draft)
{
    if (draft->name[0])
        unlinkat(draft->folder, draft->name, 0);
    draft_file_keep(draft);
}

void draft_file_keep(struct draft_file *draft)
{
    if (draft->name[0])
        close(draft->folder);
    draft->name[0] = '\0';
}
