#include "sources/marks/mark_owner.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "host/live_thread.h"
#include "host/process_ids.h"
#include "sources/marks/mark_search.h"

static int match_descriptor(void *context, int folder, int number)
{
    struct mark_owner *owner = context;
    int file = mark_search_open_region(folder, number);
    struct stat status;

    if (file < 0)
        return file == -EACCES ? file : 0;
    if (!fstat(file, &status) && status.st_ino == owner->inode)
        owner->descriptor = number;
    close(file);
    return owner->descriptor == number ? -EEXIST : 0;
}

/* A zombie has no descriptors, and an exec closes this one. */
bool mark_owner_has_thread(struct mark_owner *owner, uint32_t tid)
{
    pid_t thread = (pid_t)tid ?: live_thread_of(owner->pid);
    char path[96];
    struct stat status;
    int error = 0;

    if (owner->descriptor < 0) {
        snprintf(path, sizeof(path), "/proc/%d/task/%d/fd", owner->pid, thread);
        error = process_each_number(path, match_descriptor, owner);
    }
    if (owner->descriptor >= 0) {
        snprintf(path, sizeof(path), "/proc/%d/task/%d/fd/%d", owner->pid, thread,
                 owner->descriptor);
        if (!stat(path, &status))
            return status.st_ino == owner->inode;
        error = -errno;
    }
    /* Another user's thread shows only that it is there. */
    return error == -EACCES;
}
