#include "loop/engines/verbs/verbs_efa.h"

#include <dlfcn.h>
#include <errno.h>
#include <infiniband/efadv.h>

struct ibv_qp *verbs_efa_create_srd(struct ibv_pd *pd, struct ibv_qp_init_attr *attributes)
{
    void *library = dlopen(VERBS_EFA_LIBRARY, RTLD_NOW);
    typeof(efadv_create_driver_qp) *create =
        library ? dlsym(library, "efadv_create_driver_qp") : NULL;

    errno = create ? 0 : ELIBACC;
    return create ? create(pd, attributes, EFADV_QP_DRIVER_TYPE_SRD) : NULL;
}
