#include "store/output_path.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/text.h"

#define MAX_LINKS 40 /* the kernel's limit */

static void put_host_name(FILE *out)
{
    struct utsname host = {0};

    uname(&host);
    for (const char *next = host.nodename; *next; next++)
        fputc(*next == '/' ? '_' : *next, out);
}

char *output_path_expand(const char *pattern)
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

static int own_descriptor(const struct output_place *place)
{
    struct stat folder;
    struct stat own;
    uint64_t number = 0;

    if (fstat(place->folder, &folder) || stat("/proc/self/fd", &own) ||
        !is_same_file(&folder, &own) || parse_unsigned(place->name, &number) || number > INT_MAX)
        return -1;
    return (int)number;
}

static size_t folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? (size_t)(slash - path) + 1 : 0;
}

/* Moves `place` to `target`. A relative one starts at the place's folder. */
static int step_to(struct output_place *place, const char *target)
{
    size_t kept = target[0] == '/' ? 0 : folder_length(place->path);
    const char *name = target + folder_length(target);
    char folder[PATH_MAX + 1];
    struct statfs filesystem;

    if (strlen(name) > NAME_MAX || strlen(target) >= PATH_MAX)
        return -ENAMETOOLONG;
    snprintf(folder, sizeof(folder), "%.*s.", (int)(name - target), target);
    int fd = openat(place->folder, folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    if (place->folder >= 0)
        close(place->folder);
    place->folder = fd;
    place->in_procfs = !fstatfs(fd, &filesystem) && filesystem.f_type == PROC_SUPER_MAGIC;
    text_copy(place->name, sizeof(place->name), name);
    text_copy(place->path + kept, sizeof(place->path) - kept, target);
    return 0;
}

int output_path_locate(const char *path, struct output_place *place)
{
    *place = (struct output_place){.folder = AT_FDCWD, .descriptor = -1};
    int error = step_to(place, path);

    for (int links = 0; !error && !place->in_procfs; links++) {
        char target[PATH_MAX] = "";

        if (readlinkat(place->folder, place->name, target, sizeof(target) - 1) < 0)
            return 0;
        place->through_link = true;
        error = links < MAX_LINKS ? step_to(place, target) : -ELOOP;
    }
    if (!error)
        place->descriptor = own_descriptor(place);
    else if (place->folder >= 0)
        close(place->folder);
    return error;
}

static bool is_regular_file(const char *pattern, const struct stat *file)
{
    char *path = output_path_expand(pattern);
    struct stat status;
    bool found =
        path && !(text_equal(path, "-") ? fstat(STDOUT_FILENO, &status) : stat(path, &status));

    free(path);
    return found && S_ISREG(status.st_mode) && is_same_file(&status, file);
}

bool output_path_is_stdout(const char *pattern)
{
    struct output_place place;
    struct stat out;

    if (!pattern)
        return false;
    if (text_equal(pattern, "-") || (!fstat(STDOUT_FILENO, &out) && is_regular_file(pattern, &out)))
        return true;
    if (output_path_locate(pattern, &place))
        return false;
    close(place.folder);
    return place.descriptor == STDOUT_FILENO;
}

bool output_path_is_input(const char *pattern, const char *input)
{
    struct stat status;

    return !(text_equal(input, "-") ? fstat(STDIN_FILENO, &status) : stat(input, &status)) &&
           is_regular_file(pattern, &status);
}
