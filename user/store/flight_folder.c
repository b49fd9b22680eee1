#include "store/flight_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/format.h"
#include "base/log.h"
#include "base/text.h"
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

/* `newest` is the file that the room is for. */
static int make_room(int folder, uint64_t room_bytes, const char *newest)
{
    struct dirent **entries = NULL;
    int count = scandirat(folder, ".", &entries, is_recording, alphasort);
    int error = count < 0 ? -errno : 0;
    uint64_t used = 0;

    for (int i = count - 1; i >= 0; i--) {
        const char *name = entries[i]->d_name;
        struct stat status;

        if (!text_equal(name, newest) && !fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) &&
            S_ISREG(status.st_mode)) {
            used += (uint64_t)status.st_size;
            if (used > room_bytes && unlinkat(folder, name, 0) && errno != ENOENT)
                error = -errno;
        }
        free(entries[i]);
    }
    free(entries);
    return error;
}

/* Returns its size, or a negative errno. */
static off_t write_clip(int folder, const char *name, const struct flight_clip *clip)
{
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

    if (fd < 0)
        return -errno;
    output_give_to_sudo_user(fd);
    off_t outcome = flight_clip_write(clip, fd) ?: fsync(fd) ? -errno : lseek(fd, 0, SEEK_CUR);

    close(fd);
    return outcome;
}

static void name_by_time(char *name, size_t size)
{
    struct timespec now = clock_timespec(clock_read_ns(CLOCK_REALTIME));
    struct tm calendar;
    size_t used = strftime(name, size, "flight-%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &calendar));

    snprintf(name + used, size - used, ".%06ldZ.wlr", now.tv_nsec / 1000);
}

static int cannot_save(const struct flight_folder *folder, int error)
{
    return log_failure(error, "cannot save a flight recording in %s: %s", folder->path,
                       strerror(-error));
}

/* Older recordings go only once the new one is whole, so a full disk costs none of them. */
static int store(const struct flight_folder *folder, int fd, const char *unfinished,
                 const char *name, const struct flight_clip *clip)
{
    off_t bytes = write_clip(fd, unfinished, clip);

    if (bytes < 0)
        return cannot_save(folder, (int)bytes);
    if ((uint64_t)bytes > folder->quota_bytes)
        return log_failure(-EDQUOT, "a flight recording of %s does not fit; raise --flight-quota",
                           format_bytes((uint64_t)bytes).text);
    int error = make_room(fd, folder->quota_bytes - (uint64_t)bytes, unfinished);

    if (!error && renameat(fd, unfinished, fd, name))
        error = -errno;
    return error ? cannot_save(folder, error) : 0;
}

int flight_folder_save(const struct flight_folder *folder, const struct flight_clip *clip,
                       char *saved_path, size_t size)
{
    int fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    char name[64];
    char unfinished[sizeof(name) + sizeof(UNFINISHED)];

    if (fd < 0)
        return cannot_save(folder, -errno);
    name_by_time(name, sizeof(name));
    snprintf(unfinished, sizeof(unfinished), "%s" UNFINISHED, name);
    int error = store(folder, fd, unfinished, name, clip);

    if (error)
        unlinkat(fd, unfinished, 0);
    else
        snprintf(saved_path, size, "%s/%s", folder->path, name);
    close(fd);
    return error;
}
