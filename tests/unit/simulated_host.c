#include "simulated_host.h"

#include <ftw.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "unit.h"

static char root[] = P_tmpdir "/whylat-host-XXXXXX";

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
                        UNUSED struct FTW *place)
{
    return remove(path);
}

static void remove_root(void)
{
    nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void simulated_file(const char *text, const char *path_format, ...)
{
    char path[PATH_MAX];
    size_t used = (size_t)snprintf(path, sizeof(path), "%s", root);
    va_list arguments;

    va_start(arguments, path_format);
    vsnprintf(path + used, sizeof(path) - used, path_format, arguments);
    va_end(arguments);
    for (char *slash = path + used; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0755);
    }
    FILE *file = fopen(path, "we");
    ck_assert_ptr_nonnull(file);
    fprintf(file, "%s\n", text);
    fclose(file);
}

const char *simulated_host_start(void)
{
    static const char *const cores[] = {"0,4", "1,5", "2,6", "3,7"};

    ck_assert_ptr_nonnull(mkdtemp(root));
    atexit(remove_root);
    simulated_file("0-7", "/sys/devices/system/cpu/online");
    simulated_file("", "/sys/devices/system/cpu/isolated");
    simulated_file("(null)", "/sys/devices/system/cpu/nohz_full");
    simulated_file("0-1,4-5", "/sys/devices/system/node/node0/cpulist");
    simulated_file("2-3,6-7", "/sys/devices/system/node/node1/cpulist");
    for (int cpu = 0; cpu < 8; cpu++) {
        simulated_file(cores[cpu % 4],
                       "/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
        simulated_file("", "/sys/devices/system/cpu/cpu%d/node%d", cpu, cpu % 4 / 2);
    }
    return root;
}

struct cpu_mask cpus_of(const char *list)
{
    struct cpu_mask cpus;

    ck_assert_int_eq(cpu_mask_parse(list, &cpus), 0);
    return cpus;
}
