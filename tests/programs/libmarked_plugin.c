/* A marked shared library, for marked_cases to load and unload. */
#include "whylat/mark.h"

void plugin_work(void)
{
    WHYLAT_SCOPE("shared");
    WHYLAT_SCOPE("plugin");
}
