#include "host/rdma_library.h"

#include <dlfcn.h>
#include <stdio.h>

#include "base/text.h"

const char *rdma_library_missing(const char *library)
{
    static char message[400];
    bool is_verbs = text_equal(library, RDMA_VERBS_LIBRARY);

    if (dlopen(library, RTLD_NOW))
        return NULL;
    snprintf(message, sizeof(message),
             "RDMA needs this host's %s: 'dnf install %s' or 'apt install %s' (%s)", library,
             is_verbs ? "libibverbs" : "librdmacm", is_verbs ? "ibverbs-providers" : "librdmacm1",
             dlerror());
    return message;
}
