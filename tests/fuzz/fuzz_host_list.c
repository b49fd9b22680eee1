/* The HOSTLIST of `whylat mesh`. */
#include <string.h>

#include "commands/mesh/host_list.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct host_list list = {0};
    struct failure failure = {0};
    char *text = strndup((const char *)data, size);

    if (text && host_list_parse(&list, text, &failure) && !failure.text[0])
        abort();
    vector_for_each (host, &list)
        if (!host->name[0])
            abort();
    vector_free(&list);
    free(text);
    return 0;
}
