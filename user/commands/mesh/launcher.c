#include "commands/mesh/launcher.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "host/stop_signal.h"

#define LIBRARY "libpmix.so.2"
#define KEY "whylat.mesh"
#define EVERY_RANK (UINT32_MAX - 1)
#define SCOPE_GLOBAL 3
#define RETRY_NS (50 * NS_PER_MS)

enum {
    TYPE_STRING = 3,
    TYPE_INT = 6,
    TYPE_UINT32 = 14,
};

struct process {
    char job[256];
    uint32_t rank;
};

struct value {
    uint16_t type;
    union {
        char *string;
        int integer;
        uint32_t uint32;
        void *largest[3];
    };
};

struct info {
    char key[512];
    uint32_t flags;
    struct value value;
};

static struct process self;
static struct {
    int (*init)(struct process *process, struct info *infos, size_t count);
    int (*put)(uint8_t scope, const char *key, struct value *value);
    int (*commit)(void);
    int (*get)(const struct process *process, const char *key, const struct info *infos,
               size_t count, struct value **value);
    int (*fence)(const struct process *processes, size_t process_count, const struct info *infos,
                 size_t count);
    int (*finalize)(const struct info *infos, size_t count);
} pmix;

bool launcher_is_present(void)
{
    return getenv("PMIX_NAMESPACE");
}

/* For free(); NULL if there is none of that type in time. */
static struct value *look_up(uint32_t rank, const char *key, uint16_t type, int timeout_s)
{
    const struct info timeout = {"pmix.timeout", .value = {TYPE_INT, .integer = timeout_s}};
    struct process process = self;
    struct value *value = NULL;

    process.rank = rank;
    return pmix.get(&process, key, &timeout, 1, &value) || !value || value->type != type ? NULL
                                                                                         : value;
}

int launcher_open(struct launcher *launcher)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_GLOBAL);

    if (!library || !(pmix.init = dlsym(library, "PMIx_Init")) ||
        !(pmix.put = dlsym(library, "PMIx_Put")) ||
        !(pmix.commit = dlsym(library, "PMIx_Commit")) ||
        !(pmix.get = dlsym(library, "PMIx_Get")) || !(pmix.fence = dlsym(library, "PMIx_Fence")) ||
        !(pmix.finalize = dlsym(library, "PMIx_Finalize")))
        return log_failure(-ENOENT,
                           "a mesh under a launcher needs " LIBRARY
                           " (%s); put the launcher's own in LD_LIBRARY_PATH, or give a host list",
                           dlerror());
    int status = pmix.init(&self, NULL, 0);
    struct value *size = status ? NULL : look_up(EVERY_RANK, "pmix.job.size", TYPE_UINT32, 1);

    if (!size)
        return log_failure(-ECONNREFUSED,
                           "the launcher does not answer over PMIx (status %d); start whylat as "
                           "the launcher's own user, or give a host list",
                           status);
    *launcher = (struct launcher){self.rank, size->uint32};
    free(size);
    return 0;
}

int launcher_publish(const char *text)
{
    int status = pmix.put(SCOPE_GLOBAL, KEY, &(struct value){TYPE_STRING, .string = (char *)text})
                     ?: pmix.commit();

    return status ? log_failure(-EIO, "cannot publish this host's address over PMIx (status %d)",
                                status)
                  : 0;
}

/* PMIx can answer "not found" when a rank publishes while the question is on its way. */
static struct value *wait_for_rank(uint32_t rank, uint64_t end_ns)
{
    for (;;) {
        int left_s = (int)(SATURATING_SUB(end_ns, clock_now_ns()) / NS_PER_SECOND) + 1;
        struct value *value = look_up(rank, KEY, TYPE_STRING, left_s);

        if (value || clock_now_ns() >= end_ns || stop_signal_received())
            return value;
        clock_sleep_ns(RETRY_NS);
    }
}

int launcher_look_up(uint32_t rank, uint64_t end_ns, char *text, size_t size)
{
    struct value *value = wait_for_rank(rank, end_ns);

    if (!value)
        return -ETIMEDOUT;
    text_copy(text, size, value->string ?: "");
    free(value->string);
    free(value);
    return 0;
}

void launcher_close(void)
{
    pmix.fence(NULL, 0, NULL, 0);
    pmix.finalize(NULL, 0);
}
