#include "base/limits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/format.h"
#include "base/macros.h"

#define SPARE_FILES 12

static struct {
    int resource;
    bool is_raised;
    struct rlimit inherited;
} raised[] = {{.resource = RLIMIT_NOFILE}, {.resource = RLIMIT_MEMLOCK}};

void limits_raise(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(raised); i++) {
        struct rlimit *inherited = &raised[i].inherited;

        raised[i].is_raised = !getrlimit(raised[i].resource, inherited) &&
                              !setrlimit(raised[i].resource, &(struct rlimit){inherited->rlim_max,
                                                                              inherited->rlim_max});
    }
}

void limits_restore(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(raised); i++)
        if (raised[i].is_raised)
            setrlimit(raised[i].resource, &raised[i].inherited);
}

int limits_check_spare_files(void)
{
    int fds[SPARE_FILES];
    int count = 0;

    while (count < SPARE_FILES && (fds[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
        count++;
    int error = count < SPARE_FILES ? -errno : 0;

    while (count)
        close(fds[--count]);
    return error;
}

static rlim_t soft_limit(int resource)
{
    struct rlimit limit;

    return getrlimit(resource, &limit) ? RLIM_INFINITY : limit.rlim_cur;
}

static void explain_memory(int resource, char flag, char *text, size_t size)
{
    size_t used = strlen(text);

    if (soft_limit(resource) != RLIM_INFINITY)
        snprintf(text + used, size - used, "; memory is limited to %s, so raise 'ulimit -%c'",
                 format_bytes(soft_limit(resource)).text, flag);
}

void limits_explain(int error, char *text, size_t size)
{
    size_t used = strlen(text);
    /* Only from fork and pthread_create does this errno reach a message unexplained. */
    bool cannot_spawn = error == -EAGAIN && strstr(text, strerror(EAGAIN));

    /* A message can be passed on, and is explained once. */
    if (strstr(text, "'ulimit -") || strstr(text, "fs.file-max"))
        return;
    if (error == -EMFILE)
        snprintf(
            text + used, size - used,
            "; open files are limited to %llu, so raise 'ulimit -n' (LimitNOFILE in a service)",
            (unsigned long long)soft_limit(RLIMIT_NOFILE));
    else if (error == -ENFILE)
        snprintf(text + used, size - used, "; the whole host is at its limit, fs.file-max");
    else if (cannot_spawn)
        snprintf(text + used, size - used,
                 "; no more processes or threads can start, so raise 'ulimit -u' or the cgroup's "
                 "pids.max (TasksMax in a service)");
    /* A thread's stack is memory too. */
    if (error == -ENOMEM || cannot_spawn) {
        explain_memory(RLIMIT_AS, 'v', text, size);
        explain_memory(RLIMIT_DATA, 'd', text, size);
    }
}
