#include "pipeline/perfetto_export.h"

int perfetto_export(UNUSED FILE *out, UNUSED struct recording *recording,
                    UNUSED const struct report *report,
                    UNUSED const struct analysis_options *narrowing)
{
    return -ENOSYS;
}
