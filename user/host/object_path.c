#include "host/object_path.h"

#include <dlfcn.h>
#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/text.h"
#include "host/live_thread.h"
#include "host/process_maps.h"

#define DELETED " (deleted)"

static bool is_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

int object_path_of_command(const char *command, char path[PATH_MAX])
{
    if (strchr(command, '/')) {
        text_copy(path, PATH_MAX, command);
        return is_file(path) ? 0 : -ENOENT;
    }
    for (const char *folder = getenv("PATH") ?: "/bin:/usr/bin";; folder++) {
        int length = (int)strcspn(folder, ":");

        snprintf(path, PATH_MAX, "%.*s%s/%s", length, folder, length ? "" : ".", command);
        if (is_file(path) && access(path, X_OK) == 0)
            return 0;
        folder += length;
        if (!*folder)
            return -ENOENT;
    }
}

/* The numbered name comes first: a bare libc.so is a script for the linker. */
static bool find_in_folder(const char *folder, const char *name, char path[PATH_MAX])
{
    static const char *const endings[] = {".so.[0-9]*", ".[0-9]*", ".so", ""};
    bool found = false;

    for (size_t i = 0; i < ARRAY_SIZE(endings) && !found; i++) {
        glob_t matches = {0};

        snprintf(path, PATH_MAX, "%s/%s%s", folder, name, endings[i]);
        found = glob(path, 0, NULL, &matches) == 0 && is_file(matches.gl_pathv[0]);
        if (found)
            text_copy(path, PATH_MAX, matches.gl_pathv[0]);
        globfree(&matches);
    }
    return found;
}

int object_path_of_library(const char *name, char path[PATH_MAX])
{
    void *self = dlopen(NULL, RTLD_LAZY);
    Dl_serinfo sizes = {0};
    bool found = false;

    if (dlinfo(self, RTLD_DI_SERINFOSIZE, &sizes) || sizes.dls_size < sizeof(sizes))
        return -ENOENT;
    Dl_serinfo *search = malloc(sizes.dls_size);
    if (!search)
        return -ENOENT;
    *search = sizes;
    if (dlinfo(self, RTLD_DI_SERINFO, search) == 0) {
        const Dl_serpath *folders = search->dls_serpath;

        for (unsigned i = 0; i < search->dls_cnt && !found; i++)
            found = find_in_folder(folders[i].dls_name, name, path);
    }
    free(search);
    return found ? 0 : -ENOENT;
}

static bool is_named(const char *mapped, const char *name)
{
    if (strchr(name, '/'))
        return text_equal(mapped, name);
    const char *base = strrchr(mapped, '/') + 1;
    if (!text_starts_with(base, name))
        return false;
    const char *rest = base + strlen(name);
    return !*rest || text_starts_with(rest, ".so") || (*rest == '.' && strstr(name, ".so"));
}

/* map_files has the very file, but needs CAP_SYS_ADMIN. */
int object_path_of_mapping(pid_t pid, const struct file_mapping *mapping, char path[PATH_MAX])
{
    pid_t tid = live_thread_of(pid);

    snprintf(path, PATH_MAX, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid, mapping->start,
             mapping->end);
    if (is_file(path))
        return 0;
    snprintf(path, PATH_MAX, "/proc/%d/root%s", tid, mapping->path);
    return strstr(mapping->path, DELETED) ? -EPERM : 0;
}

struct mapped_search {
    pid_t pid;
    const char *name;
    char resolved[PATH_MAX];
    char *path;
    int outcome;
};

static int take_if_named(void *context, const struct file_mapping *mapping)
{
    struct mapped_search *search = context;
    char mapped[PATH_MAX];

    text_copy(mapped, sizeof(mapped), mapping->path);
    *(strstr(mapped, DELETED) ?: strchr(mapped, '\0')) = '\0';
    if (*mapped != '/' || (!is_named(mapped, search->name) && !is_named(mapped, search->resolved)))
        return 0;
    search->outcome = object_path_of_mapping(search->pid, mapping, search->path);
    return -EEXIST;
}

int object_path_in_process(pid_t pid, const char *name, char path[PATH_MAX])
{
    struct mapped_search search = {.pid = pid, .name = name, .path = path, .outcome = -ENOENT};

    if (!strchr(name, '/') || !realpath(name, search.resolved))
        text_copy(search.resolved, sizeof(search.resolved), name);
    int error = process_maps_each((uint32_t)pid, take_if_named, &search);
    return error && error != -EEXIST ? error : search.outcome;
}
