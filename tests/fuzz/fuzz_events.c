/* The text of -e, against this host's PMUs. */
#include <stdlib.h>
#include <string.h>

#include "host/pmu_parse.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct pmu_events events;
    struct failure failure = {0};
    char *text = strndup((const char *)data, size);

    events.count = 0;
    if (text && pmu_events_parse(PMU_DEVICES, text, &events, &failure) && !failure.text[0])
        abort();
    free(text);
    return 0;
}
