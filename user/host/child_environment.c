#include "host/child_environment.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/macros.h"

/* glibc has some 30 names that it removes, and no other variable is lost. */
static char *removed[64];
static size_t removed_count;

static bool is_in_environment(const char *variable)
{
    for (char **present = environ; *present; present++)
        if (*present == variable)
            return true;
    return false;
}

static bool has_name(const char *variable, const char *name, size_t length)
{
    return strncmp(variable, name, length) == 0 && variable[length] == '=';
}

static const char *find_removed(const char *name, size_t length)
{
    for (size_t i = 0; i < removed_count; i++)
        if (has_name(removed[i], name, length))
            return removed[i];
    return NULL;
}

/* glibc filters a copy of this variable, but may also cut the original where a tunable ends. */
static void mend_tunables(char *variable, const char *end)
{
    for (char *cut = strchr(variable, '\0'); cut + 1 < end; cut = strchr(cut, '\0')) {
        if (strncmp(cut + 1, "glibc.", strlen("glibc.")) != 0 || is_in_environment(cut + 1))
            break;
        *cut = ':';
    }
}

/*
 * Only the pointers are gone. The kernel put the text between the last argument and the program's
 * path. /proc/self/environ shows the same, but with file capabilities only root may read that.
 * This runs before main, which reorders the arguments and may remove variables on purpose.
 */
__attribute__((constructor)) static void find_removed_variables(int argc, char **argv)
{
    const char *end = (const char *)getauxval(AT_EXECFN);

    if (!getauxval(AT_SECURE) || argc < 1)
        return;
    for (char *variable = strchr(argv[argc - 1], '\0') + 1; variable < end;
         variable = strchr(variable, '\0') + 1) {
        size_t length = strcspn(variable, "=");

        if (!variable[length] || is_in_environment(variable) || find_removed(variable, length))
            continue;
        if (has_name(variable, "GLIBC_TUNABLES", strlen("GLIBC_TUNABLES")))
            mend_tunables(variable, end);
        if (removed_count < ARRAY_SIZE(removed))
            removed[removed_count++] = variable;
    }
}

const char *child_environment_get(const char *name)
{
    const char *variable = find_removed(name, strlen(name));

    return variable ? strchr(variable, '=') + 1 : getenv(name);
}

void child_environment_restore(void)
{
    for (size_t i = 0; i < removed_count; i++)
        putenv(removed[i]);
}
