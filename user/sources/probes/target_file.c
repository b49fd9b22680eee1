#include "sources/probes/target_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "host/live_thread.h"
#include "host/object_path.h"

static int find_in_process(const char *object, pid_t pid, char path[PATH_MAX])
{
    int error = 0;

    if (*object) {
        error = object_path_in_process(pid, object, path);
    } else {
        snprintf(path, PATH_MAX, "/proc/%d/exe", live_thread_of(pid));
        error = access(path, F_OK) ? -errno : 0;
    }
    if (error == -ENOENT && strchr(object, '/')) { /* it may load the library later */
        text_copy(path, PATH_MAX, object);
        return 0;
    }
    if (error == -ENOENT && *object)
        return log_failure(error, "process %d has not loaded '%s'; /proc/%d/maps lists its files",
                           pid, object, pid);
    if (error)
        return log_failure(error, "cannot open the files of process %d: %s%s", pid,
                           strerror(-error), error == -ENOENT ? "" : "; use sudo");
    return 0;
}

static int find_for_command(const char *object, const char *command, char path[PATH_MAX])
{
    const char *program = !*object || text_equal(object, basename(command)) ? command : object;
    bool may_be_library = program == object && !strchr(object, '/');

    if (may_be_library && object_path_of_library(object, path) == 0)
        return 0;
    if (object_path_of_command(program, path) == 0)
        return 0;
    return log_failure(-ENOENT, "found no %s '%s'; give its path",
                       may_be_library ? "library or program" : "file", program);
}

int target_file_open(struct probe_sites *sites, const struct child_options *process,
                     const char *object, struct probe_file **file)
{
    char path[PATH_MAX];
    int error = process->argv ? find_for_command(object, process->argv[0], path)
                              : find_in_process(object, process->pid, path);

    if (error)
        return error;
    error = probe_sites_file(sites, path, file);
    if (error == -ENOEXEC)
        return log_failure(error,
                           "%s is not an ELF file; for a script, put the program that it ends up "
                           "running before the name, as in PROGRAM:NAME",
                           path);
    if (error == -ENOTSUP)
        return log_failure(error, "%s is not code for x86-64 or arm64", path);
    return error ? log_failure(error, "cannot read %s: %s", path, strerror(-error)) : 0;
}

struct probe_file *target_file_program(struct probe_sites *sites,
                                       const struct child_options *process)
{
    struct probe_file *file = NULL;
    char path[PATH_MAX];

    if (!process->argv)
        snprintf(path, sizeof(path), "/proc/%d/exe", live_thread_of(process->pid));
    else if (object_path_of_command(process->argv[0], path))
        return NULL;
    return probe_sites_file(sites, path, &file) ? NULL : file;
}
