#include "store/flight_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "store/output_file.h"

/* The names sort by age. One that a crash left unfinished counts too. */
#define PATTERN "flight-2[0-9][0-9][0-9][01][0-9][0-3][0-9]T*Z.wlr"
#define UNFINISHED ".part"

int flight_folder_open(struct flight_folder *folder, const char *path, uint64_t quota_bytes)
{
    char inside[PATH_MAX];

    folder->quota_bytes = quota_bytes;
    snprintf(inside, sizeof(inside), "%s/.", path);
    if ((mkdir(path, ACCESSPERMS & ~(S_IWGRP | S_IWOTH)) && errno != EEXIST) ||
        access(inside, W_OK) || !realpath(path, folder->path))
        return log_failure(-errno, "cannot keep flight recordings in %s: %s", path,
                           strerror(errno));
    return 0;
}

static int is_recording(const struct dirent *entry)
{
    return !fnmatch(PATTERN, entry->d_name, 0) || !fnmatch(PATTERN UNFINISHED, entry->d_name, 0);
}

static int make_room(int folder, uint64_t room_bytes)
{
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, is_recording, alphasort);
    int error = count < 0 ? -errno : 0;
    uint64_t used = 0;

    for (int i = count - 1; i >= 0; i--) {
        const char *name = entries[i]->d_name;
        struct stat status;

        if (!fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) && S_ISREG(status.st_mode)) {
            used += (uint64_t)status.st_size;
            if (used > room_bytes && unlinkat(folder, name, 0) && errno != ENOENT)
                error = -errno;
        }
        free(entries[i]);
    }
    free(entries);
    return error;
}

static int copy_in(int folder, const char *name, int source, off_t size)
{
    char unfinished[NAME_MAX];
    int error = 0;

    snprintf(unfinished, sizeof(unfinished), "%s" UNFINISHED, name);
    int fd = openat(folder, unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return -errno;
    output_give_to_sudo_user(fd);
    for (off_t done = 0; done < size && !error;) {
        ssize_t copied = sendfile(fd, source, &done, (size_t)(size - done));

        if (copied <= 0)
            error = copied ? -errno : -EIO;
    }
    if (!error && (fsync(fd) || renameat(folder, unfinished, folder, name)))
        error = -errno;
    if (error)
        unlinkat(folder, unfinished, 0);
    close(fd);
    return error;
}

static void name_by_time(char *name, size_t size)
{
    struct timespec now = clock_timespec(clock_read_ns(CLOCK_REALTIME));
    struct tm calendar;
    size_t used = strftime(name, size, "flight-%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &calendar));

    snprintf(name + used, size - used, ".%06ldZ.wlr", now.tv_nsec / 1000);
}

static int store(const struct flight_folder *folder, const char *name, int source, off_t size)
{
    int fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0)
        return -errno;
    int error =
        make_room(fd, folder->quota_bytes - (uint64_t)size) ?: copy_in(fd, name, source, size);
    close(fd);
    return error;
}

int flight_folder_save(const struct flight_folder *folder, const struct flight_clip *clip,
                       char *saved_path, size_t size)
{
    /* In memory first: only then is its size known. */
    int draft = memfd_create("flight recording", MFD_CLOEXEC);
    int error = draft < 0 ? -errno : flight_clip_write(clip, draft);
    off_t bytes = error ? 0 : lseek(draft, 0, SEEK_CUR);
    bool fits = (uint64_t)bytes <= folder->quota_bytes;
    char name[64];

    name_by_time(name, sizeof(name));
    if (!error && fits)
        error = store(folder, name, draft, bytes);
    if (draft >= 0)
        close(draft);
    if (!fits)
        return log_failure(-EDQUOT, "a flight recording of %s does not fit; raise --flight-quota",
                           format_bytes((uint64_t)bytes).text);
    if (error)
        return log_failure(error, "cannot save a flight recording in %s: %s", folder->path,
                           strerror(-error));
    snprintf(saved_path, size, "%s/%s", folder->path, name);
    return 0;
}
