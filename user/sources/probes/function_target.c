#include "sources/probes/function_target.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "host/live_thread.h"
#include "host/object_path.h"
#include "symbols/stack_habits.h"

const char *function_target_symbol(const char *request)
{
    for (const char *colon = request; (colon = strpbrk(colon, ":[(<")); colon += 2) {
        if (*colon != ':') /* as in name[abi:cxx11] */
            break;
        if (colon[1] != ':')
            return colon + 1;
    }
    return request;
}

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
    return log_failure(-ENOENT, "--function: found no %s '%s'; give its path",
                       may_be_library ? "library or program" : "file", program);
}

static int explain_lookup(int error, const char *symbol, const char *file)
{
    switch (error) {
    case -ESRCH:
        return log_failure(error,
                           "%s has no function '%s'; if a library has it, name that, as in "
                           "libc:fsync; a stripped file needs its debug symbols installed",
                           file, symbol);
    case -ENOTSUP:
        return log_failure(error,
                           "'%s' in %s only picks an implementation at start-up (IFUNC); name the "
                           "implementation, or a caller",
                           symbol, file);
    case -ENOEXEC:
        return log_failure(error,
                           "%s is not an ELF file; for a script, name the program that it ends up "
                           "running, as in --function PROGRAM:%s",
                           file, symbol);
    default:
        return log_failure(error, "cannot read %s: %s", file, strerror(-error));
    }
}

static int check_safety(const struct function_target *target, const char *file, bool no_throw)
{
    enum stack_habit habit = stack_habit_of_file(target->path);

    if (habit == STACK_MOVES)
        return log_failure(-EPERM,
                           "%s is written in Go, whose moving stacks a return probe would "
                           "corrupt; it cannot be timed with --function",
                           file);
    if (stack_habit_is_irregular(target->symbol))
        return log_failure(-EPERM,
                           "'%s' does not return as functions do, and a return probe "
                           "would crash the program; name a caller",
                           target->symbol);
    if (habit == STACK_UNWINDS && !no_throw)
        return log_failure(-EPERM,
                           "%s holds C++ or Rust, and an exception that left '%s' while "
                           "it is probed would abort the program; add --no-throw if none can, or "
                           "use whylat/mark.h",
                           file, target->symbol);
    return 0;
}

int function_target_find(const char *request, bool no_throw, const struct child_options *process,
                         struct function_target *target)
{
    char object[PATH_MAX];
    char file[PATH_MAX] = "";

    target->symbol = function_target_symbol(request);
    text_copy(object, CLAMP((size_t)(target->symbol - request), 1U, sizeof(object)), request);
    int error = process->argv ? find_for_command(object, process->argv[0], target->path)
                              : find_in_process(object, process->pid, target->path);
    if (error)
        return error;
    if (process->argv || readlink(target->path, file, sizeof(file) - 1) < 0)
        text_copy(file, sizeof(file), target->path);
    error = check_safety(target, file, no_throw);
    if (error)
        return error;
    error = function_lookup(target->path, target->symbol, &target->sites);
    return error ? explain_lookup(error, target->symbol, file) : 0;
}
