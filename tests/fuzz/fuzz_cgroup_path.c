/* Whatever a cgroup is called, the ids that are read from it hold only digits and letters. */
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/workload.h"

static bool is_plain(const char *id)
{
    return !id[strspn(id, "0123456789abcdefs-ABCDEFGHJKMNPQRSTVWXYZ")];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *path = strndup(size ? (const char *)data : "", size);

    if (!path)
        abort();
    struct workload workload = workload_of_cgroup(path);

    assert(text_starts_with(path, workload.cgroup));
    assert(is_plain(workload.container_id) && is_plain(workload.pod_uid));
    assert(is_plain(workload.slurm_job));
    free(path);
    return 0;
}
