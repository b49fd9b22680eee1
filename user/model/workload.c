#include "model/workload.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/macros.h"
#include "base/text.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define SLUID_DIGITS DIGITS "ABCDEFGHJKMNPQRSTVWXYZ"
#define SLUID_LENGTH 13
#define CONTAINER_ID_LENGTH 64

static bool consists_of(const char *text, const char *allowed)
{
    return *text && !text[strspn(text, allowed)];
}

/* "job_42", or "s" and a SLUID. */
static bool read_slurm_job(const char *folder, struct workload *workload)
{
    bool has_id = text_starts_with(folder, "job_") && consists_of(folder + strlen("job_"), DIGITS);
    bool has_sluid = *folder == 's' && strlen(folder + 1) == SLUID_LENGTH &&
                     consists_of(folder + 1, SLUID_DIGITS);

    if (has_id || has_sluid)
        text_copy(workload->slurm_job, sizeof(workload->slurm_job),
                  has_id ? folder + strlen("job_") : folder);
    return has_id || has_sluid;
}

/* "podUID", or systemd's "kubepods-burstable-podUID.slice" with '_' for '-'. */
static void read_pod(const char *folder, struct workload *workload)
{
    const char *dash = strstr(folder, "-pod");
    const char *name = dash ? dash + 1 : folder;

    if (!text_starts_with(name, "pod"))
        return;
    const char *uid = name + strlen("pod");
    size_t length = strspn(uid, HEX_DIGITS "-_");

    /* A static pod has a hash of 32 digits in place of a UUID. */
    if ((length != 32 && length != 36) || (uid[length] && !strchr(".:", uid[length])))
        return;
    for (size_t i = 0; i < length; i++)
        workload->pod_uid[i] = (char)(uid[i] == '_' ? '-' : uid[i]);
    workload->pod_uid[length] = '\0';
}

/* "ID", "RUNTIME-ID.scope" or "SLICE:RUNTIME:ID". A monitor's cgroup is not the container's. */
static bool read_container(const char *folder, struct workload *workload)
{
    const char *id = folder;

    for (const char *next = folder; *next; next++)
        if (*next == '-' || *next == ':')
            id = next + 1;
    if (strspn(id, HEX_DIGITS) != CONTAINER_ID_LENGTH || strstr(folder, "conmon-") ||
        (id[CONTAINER_ID_LENGTH] && !text_equal(id + CONTAINER_ID_LENGTH, ".scope")))
        return false;
    text_copy(workload->container_id, sizeof(workload->container_id), id);
    return true;
}

/* The outermost job or container counts, since it can name the cgroups below it as it likes. */
struct workload workload_of_cgroup(const char *path)
{
    struct workload workload = {0};
    bool is_under_slurm = false;
    size_t end = 0;

    for (bool is_found = false; path[end] && !is_found;) {
        char folder[NAME_MAX + 1];
        size_t start = end + strspn(path + end, "/");

        end = start + strcspn(path + start, "/");
        snprintf(folder, sizeof(folder), "%.*s", (int)MIN(end - start, NAME_MAX), path + start);
        if (!workload.pod_uid[0])
            read_pod(folder, &workload);
        is_found = read_container(folder, &workload) ||
                   (is_under_slurm && read_slurm_job(folder, &workload));
        is_under_slurm |= text_equal(folder, "slurm") || text_starts_with(folder, "slurm_") ||
                          strstr(folder, "slurmstepd.scope");
    }
    snprintf(workload.cgroup, sizeof(workload.cgroup), "%.*s",
             (int)MIN(end, sizeof(workload.cgroup) - 1), path);
    return workload;
}
