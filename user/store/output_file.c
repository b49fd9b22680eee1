#include "store/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/parse.h"
#include "base/text.h"
#include "store/chunk.h"

#define PRIVATE_MODE 0600
#define WRITE_FLAGS (O_WRONLY | O_CLOEXEC | O_NOCTTY)
#define OTHER_NAME "choose another name (%h and %p stand for the host and the pid)"

static int cannot_write(const char *name, int error)
{
    return log_failure(error, "cannot write to %s: %s", name, strerror(-error));
}

void output_give_to_sudo_user(int fd)
{
    const char *user = getenv("SUDO_UID");
    const char *group = getenv("SUDO_GID");
    uint64_t uid = 0;
    uint64_t gid = 0;

    if (geteuid() == 0 && user && group && !parse_unsigned(user, &uid) &&
        !parse_unsigned(group, &gid) && fchown(fd, (uid_t)uid, (gid_t)gid))
        log_debug("the output stays root's: %s", strerror(errno));
}

/* Takes over `fd`, which may be a negative errno. */
static int open_stream(struct output_file *file, int fd)
{
    file->stream = fd < 0 ? NULL : fdopen(fd, "w");
    if (file->stream)
        return 0;
    if (fd >= 0)
        close(fd);
    return cannot_write(file->path, fd < 0 ? fd : -ENOMEM);
}

/* A file keeps its owner, except in a folder like /tmp, where anyone may have planted it. */
static void choose_owner(const struct output_file *file, int fd)
{
    struct stat folder;
    struct stat old;

    if (file->old_fd < 0 || fstat(file->old_fd, &old) || fstat(file->place->folder, &folder) ||
        folder.st_mode & S_ISVTX)
        output_give_to_sudo_user(fd);
    else if (fchown(fd, old.st_uid, old.st_gid))
        log_debug("%s gets a new owner: %s", file->path, strerror(errno));
}

static int open_draft(struct output_file *file)
{
    int fd = draft_file_create(&file->draft, file->place, file->old_fd >= 0);

    if (fd >= 0)
        choose_owner(file, fd);
    return open_stream(file, fd);
}

/* A report is written at the end. Until then, a kill must leave no draft behind. */
static int try_draft(struct output_file *file)
{
    int error = open_draft(file);

    if (!error)
        fclose(file->stream);
    file->stream = NULL;
    draft_file_remove(&file->draft);
    return error;
}

static bool holds_recording(const char *path)
{
    char magic[RECORDING_MAGIC_SIZE];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

    if (fd < 0)
        return false;
    bool holds = read(fd, magic, sizeof(magic)) == sizeof(magic) &&
                 memcmp(magic, RECORDING_MAGIC, sizeof(magic)) == 0;
    close(fd);
    return holds;
}

/* A recording is empty for its first moments, so only its lock shows that the file is taken. */
static bool is_taken(const struct output_file *file)
{
    struct flock whole = {.l_type = F_WRLCK};

    if (file->is_recording)
        return fcntl(file->old_fd, F_SETLK, &whole) && (errno == EAGAIN || errno == EACCES);
    return !fcntl(file->old_fd, F_GETLK, &whole) && whole.l_type != F_UNLCK;
}

static int claim(const struct output_file *file, const struct stat *status, bool overwrite)
{
    struct stat named;

    /* The kernel decides which links may be followed, so it must have come to the same file. */
    if (fstatat(file->place->folder, file->place->name, &named, AT_SYMLINK_NOFOLLOW) ||
        !is_same_file(&named, status))
        return log_failure(-EBUSY, "another process is changing %s; %s", file->path, OTHER_NAME);
    if (is_taken(file))
        return log_failure(-EBUSY, "another process is recording to %s; %s", file->path,
                           OTHER_NAME);
    if (!overwrite && status->st_size > 0 && (file->is_recording || holds_recording(file->path)))
        return log_failure(-EEXIST, "%s already exists%s; %s, or pass --overwrite", file->path,
                           file->is_recording ? "" : " and is a recording", OTHER_NAME);
    return 0;
}

static int write_in_place(struct output_file *file)
{
    int fd = file->old_fd;

    file->old_fd = -1;
    return open_stream(file, fd);
}

static int open_old_file(struct output_file *file, int flags)
{
    const struct output_place *place = file->place;
    bool exists = access(file->path, F_OK) == 0;

    if (!exists && errno != ENOENT)
        return cannot_write(file->path, -errno);
    if (!exists && place->through_link)
        return log_failure(-ENOENT, "cannot write to %s: it is a link to %s, which does not exist",
                           file->path, place->path);
    if (!exists && !file->is_recording && !(flags & O_APPEND))
        return 0;
    /* O_CREAT on an old file too, for the kernel's protection of files in sticky folders. */
    file->old_fd = open(file->path, flags | O_CREAT | (exists ? 0 : O_EXCL), PRIVATE_MODE);
    if (file->old_fd < 0)
        return cannot_write(file->path, -errno);
    file->created = !exists;
    if (file->created)
        output_give_to_sudo_user(file->old_fd);
    return 0;
}

static int open_named(struct output_file *file, const struct output_file_options *options)
{
    bool in_procfs = file->place->in_procfs;
    int error = open_old_file(file, WRITE_FLAGS | (options->appends || in_procfs ? O_APPEND : 0));
    struct stat status;

    if (error || file->old_fd < 0)
        return error ?: try_draft(file);
    if (fstat(file->old_fd, &status))
        return cannot_write(file->path, -errno);
    if (S_ISBLK(status.st_mode) && !options->overwrite)
        return log_failure(-EEXIST, "%s is a disk; name a file, or pass --overwrite", file->path);
    if (!S_ISREG(status.st_mode) || in_procfs)
        return write_in_place(file);
    error = claim(file, &status, options->overwrite);
    if (error || options->appends)
        return error ?: write_in_place(file);
    if (!file->is_recording)
        return try_draft(file);
    if (status.st_size)
        return open_draft(file);
    /* There is nothing to lose, and a recording that is killed is then found under its name. */
    if ((status.st_mode & ALLPERMS) != PRIVATE_MODE && fchmod(file->old_fd, PRIVATE_MODE))
        log_warning("cannot make %s private: %s", file->path, strerror(errno));
    return write_in_place(file);
}

/* A copy shares the offset and the append flag. Opening the name again would lose both. */
static int open_descriptor(struct output_file *file, int descriptor)
{
    /* An inherited descriptor has no close-on-exec flag; all of whylat's own do. */
    if (fcntl(descriptor, F_GETFD) != 0 || (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY)
        return log_failure(-EBADF, "cannot write to %s: descriptor %d is not open for writing%s",
                           file->path, descriptor,
                           getenv("SUDO_UID") ? " (sudo closes those above 2)" : "");
    int fd = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);

    return open_stream(file, fd < 0 ? -errno : fd);
}

static bool is_redirected_stderr(const char *path)
{
    struct stat named;
    struct stat errors;

    return !stat(path, &named) && S_ISREG(named.st_mode) && !fstat(STDERR_FILENO, &errors) &&
           is_same_file(&named, &errors);
}

static int open_path(struct output_file *file, const struct output_file_options *options)
{
    struct output_place *place = malloc(sizeof(*place));
    int error = place ? output_path_locate(file->path, place) : -ENOMEM;

    if (error) {
        free(place);
        return cannot_write(file->path, error);
    }
    file->place = place;
    if (place->descriptor >= 0)
        return open_descriptor(file, place->descriptor);
    return is_redirected_stderr(file->path) ? open_descriptor(file, STDERR_FILENO)
                                            : open_named(file, options);
}

int output_file_open(struct output_file *file, const struct output_file_options *options)
{
    bool to_stdout = output_path_is_stdout(options->pattern);

    *file = (struct output_file){.is_recording = options->is_recording, .old_fd = -1};
    file->path = to_stdout ? strdup("standard output") : output_path_expand(options->pattern);
    if (!file->path)
        return log_failure(-ENOMEM, "out of memory");
    file->stream = to_stdout ? stdout : NULL;
    int error = to_stdout ? 0 : open_path(file, options);
    if (error)
        output_file_close(file);
    return error;
}

int output_file_open_temporary(struct output_file *file)
{
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/whylat.XXXXXX", temporary_folder());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return log_failure(-errno, "cannot make the temporary file %s: %s; set TMPDIR", path,
                           strerror(errno));
    unlink(path);
    *file = (struct output_file){.path = strdup(path), .is_recording = true};
    file->stream = file->path ? fdopen(fd, "w+") : NULL;
    if (file->stream)
        return 0;
    close(fd);
    output_file_close(file);
    return log_failure(-ENOMEM, "out of memory");
}

/* The file that the name stands for, if it exists. */
static bool status_of(const struct output_file *file, struct stat *status)
{
    if (file->place && file->old_fd >= 0)
        return !fstat(file->old_fd, status);
    return file->stream && !fstat(fileno(file->stream), status);
}

bool output_file_same(const struct output_file *a, const struct output_file *b)
{
    struct stat first;
    struct stat second;

    if (status_of(a, &first) && status_of(b, &second))
        return !S_ISCHR(first.st_mode) && is_same_file(&first, &second);
    return a->place && b->place && text_equal(a->place->name, b->place->name) &&
           !fstat(a->place->folder, &first) && !fstat(b->place->folder, &second) &&
           is_same_file(&first, &second);
}

bool output_file_holds_data(const struct output_file *file)
{
    struct stat status;

    return file->place && file->old_fd >= 0 && !fstat(file->old_fd, &status) && status.st_size > 0;
}

int output_file_begin(struct output_file *file)
{
    file->begun = true;
    return file->stream ? 0 : open_draft(file);
}

/* stdio keeps no errno of its own; after a failed write, the last one is nearly always that. */
static int flush(FILE *stream, const char *name)
{
    bool failed_before = ferror(stream);

    clearerr(stream);
    if (!fflush(stream) && !failed_before)
        return 0;
    return cannot_write(name, errno ? -errno : -EIO);
}

int output_flush_stdout(void)
{
    return flush(stdout, "standard output");
}

static int settle_draft(struct output_file *file, int error)
{
    struct stat status;

    if (!error && file->is_whole) {
        error = draft_file_commit(&file->draft, fileno(file->stream), file->place, file->old_fd);
        if (!error)
            return 0;
        cannot_write(file->path, error);
    }
    if (file->has_results && !fstat(fileno(file->stream), &status) &&
        status.st_size > (off_t)sizeof(struct recording_header)) {
        log_info("%s is unchanged; what was recorded is in %s", file->path, file->draft.path);
        draft_file_keep(&file->draft);
    }
    return error;
}

int output_file_close(struct output_file *file)
{
    int error = file->stream ? flush(file->stream, file->path) : 0;

    if (file->stream && file->draft.name[0])
        error = settle_draft(file, error);
    draft_file_remove(&file->draft);
    if (file->stream && file->stream != stdout && fclose(file->stream) && !error)
        error = cannot_write(file->path, -errno);
    if (file->place) {
        if (file->created && !file->begun)
            unlinkat(file->place->folder, file->place->name, 0);
        if (file->old_fd >= 0)
            close(file->old_fd);
        close(file->place->folder);
    }
    free(file->place);
    free(file->path);
    *file = (struct output_file){0};
    return error;
}
