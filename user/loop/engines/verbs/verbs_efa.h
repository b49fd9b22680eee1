/* What only EFA's own library can do. Most hosts have no use for it, so it is loaded on demand. */
#pragma once

#include <infiniband/verbs.h>

#define VERBS_EFA_LIBRARY "libefa.so.1"

/* As ibv_create_qp. Without the library, errno is ELIBACC. */
struct ibv_qp *verbs_efa_create_srd(struct ibv_pd *pd, struct ibv_qp_init_attr *attributes);
