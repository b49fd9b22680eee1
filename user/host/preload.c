#include "host/preload.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "host/child_environment.h"

/* From the program's own folder, so that an unpacked tarball and a build tree both work. */
static int find_library(const char *name, char found[PATH_MAX])
{
    static const char *const places[] = {"", "../lib/whylat/"};
    char program[PATH_MAX];
    char path[2 * PATH_MAX];

    if (!realpath("/proc/self/exe", program))
        return log_failure(-errno, "cannot find whylat's own folder: %s", strerror(errno));
    const char *folder = dirname(program);

    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        snprintf(path, sizeof(path), "%s/%slibwhylat-%s.so", folder, places[i], name);
        if (realpath(path, found))
            return 0;
    }
    return log_failure(-ENOENT, "%s is missing; install or unpack all of whylat, not just bin/",
                       path);
}

int preload_variable(const char *name, char **variable)
{
    const char *others = child_environment_get("LD_PRELOAD") ?: "";
    char library[PATH_MAX];
    int error = find_library(name, library);

    if (error)
        return error;
    if (strpbrk(library, " :"))
        return log_failure(-EINVAL,
                           "cannot preload %s: LD_PRELOAD takes no path with a space or a colon; "
                           "move whylat to another folder",
                           library);
    return asprintf(variable, "LD_PRELOAD=%s%s%s", library, *others ? ":" : "", others) < 0
               ? log_failure(-ENOMEM, "out of memory")
               : 0;
}
