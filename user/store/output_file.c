#include "store/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/log.h"
#include "base/parse.h"
#include "store/chunk.h"

#define PRIVATE_MODE 0600
#define ORDINARY_MODE 0666

static void put_host_name(FILE *out)
{
    struct utsname host = {0};

    uname(&host);
    for (const char *next = host.nodename; *next; next++)
        fputc(*next == '/' ? '_' : *next, out);
}

static char *expand(const char *pattern)
{
    char *path = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&path, &size);

    if (!out)
        return NULL;
    for (const char *next = pattern; *next; next++) {
        bool escape = next[0] == '%' && next[1] && strchr("hp%", next[1]);

        next += escape;
        if (escape && *next == 'h')
            put_host_name(out);
        else if (escape && *next == 'p')
            fprintf(out, "%d", getpid());
        else
            fputc(*next, out);
    }
    fclose(out);
    return path;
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

/* A recording is empty for its first moments, so only its lock shows that the file is taken. */
static bool is_taken(const struct output_file *file, int fd)
{
    struct flock whole = {.l_type = F_WRLCK};

    if (file->is_recording)
        return fcntl(fd, F_SETLK, &whole) && (errno == EAGAIN || errno == EACCES);
    return !fcntl(fd, F_GETLK, &whole) && whole.l_type != F_UNLCK;
}

static int claim(const struct output_file *file, int fd, bool overwrite)
{
    static const char fix[] = "choose another name (%h and %p stand for the host and the pid)";
    struct stat status;

    if (fstat(fd, &status) || !S_ISREG(status.st_mode))
        return 0;
    if (is_taken(file, fd))
        return log_failure(-EBUSY, "another process is recording to %s; %s", file->path, fix);
    if (!overwrite && status.st_size > 0 && (file->is_recording || holds_recording(file->path)))
        return log_failure(-EEXIST, "%s already exists%s; %s, or pass --overwrite", file->path,
                           file->is_recording ? "" : " and is a recording", fix);
    return 0;
}

static int open_path(struct output_file *file, bool overwrite)
{
    const int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY;
    mode_t mode = file->is_recording ? PRIVATE_MODE : ORDINARY_MODE;
    int fd = open(file->path, flags | O_CREAT | O_EXCL, mode);
    bool created = fd >= 0;

    /* O_CREAT again, for the kernel's protection of files in sticky directories. */
    if (!created && errno == EEXIST && access(file->path, F_OK) == 0)
        fd = open(file->path, flags | O_CREAT, mode);
    if (fd < 0)
        return log_failure(-errno, "cannot write to %s: %s", file->path, strerror(errno));
    if (created)
        output_give_to_sudo_user(fd);

    int error = claim(file, fd, overwrite);
    file->stream = error ? NULL : fdopen(fd, "w");
    if (!file->stream) {
        close(fd);
        return error ? error : log_failure(-ENOMEM, "out of memory");
    }
    file->created = created;
    return 0;
}

int output_file_open(struct output_file *file, const struct output_file_options *options)
{
    bool to_stdout = strcmp(options->pattern, "-") == 0;

    *file = (struct output_file){.is_recording = options->is_recording};
    file->path = to_stdout ? strdup("standard output") : expand(options->pattern);
    if (!file->path)
        return log_failure(-ENOMEM, "out of memory");
    file->stream = to_stdout ? stdout : NULL;
    int error = to_stdout ? 0 : open_path(file, options->overwrite);
    if (error) {
        free(file->path);
        file->path = NULL;
    }
    return error;
}

int output_file_open_temporary(struct output_file *file)
{
    const char *directory = getenv("TMPDIR");
    char path[PATH_MAX];

    snprintf(path, sizeof(path), "%s/whylat.XXXXXX", directory && *directory ? directory : "/tmp");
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

bool output_file_same(const struct output_file *a, const struct output_file *b)
{
    struct stat first;
    struct stat second;

    return a->stream && b->stream && !fstat(fileno(a->stream), &first) &&
           !fstat(fileno(b->stream), &second) && !S_ISCHR(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

int output_file_begin(struct output_file *file)
{
    int fd = fileno(file->stream);
    struct stat status;

    file->begun = true;
    if (file->stream == stdout || fstat(fd, &status) || !S_ISREG(status.st_mode))
        return 0;
    if (file->is_recording && (status.st_mode & ALLPERMS) != PRIVATE_MODE &&
        fchmod(fd, PRIVATE_MODE))
        log_warning("cannot make %s private: %s", file->path, strerror(errno));
    if (status.st_size && ftruncate(fd, 0))
        return log_failure(-errno, "cannot empty %s: %s", file->path, strerror(errno));
    return 0;
}

/* stdio keeps no errno of its own; after a failed write, the last one is nearly always that. */
static int settle(FILE *stream, const char *name, int (*finish)(FILE *stream))
{
    bool failed_before = ferror(stream);

    clearerr(stream);
    if (!finish(stream) && !failed_before)
        return 0;
    int error = errno ? errno : EIO;
    return log_failure(-error, "cannot write to %s: %s", name, strerror(error));
}

int output_flush_stdout(void)
{
    return settle(stdout, "standard output", fflush);
}

int output_file_close(struct output_file *file)
{
    int error = 0;

    if (file->stream)
        error = settle(file->stream, file->path, file->stream == stdout ? fflush : fclose);
    if (file->created && !file->begun)
        unlink(file->path);
    free(file->path);
    *file = (struct output_file){0};
    return error;
}
