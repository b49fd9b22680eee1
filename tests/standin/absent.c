/* What perftest links to and the stand-in lacks. No header is included, so the types are free. */
#include <stdio.h>
#include <stdlib.h>

#define ABSENT(name)                                                                               \
    void name(void)                                                                                \
    {                                                                                              \
        fputs("stand-in: " #name " is not implemented\n", stderr);                                 \
        abort();                                                                                   \
    }

ABSENT(hnsdv_create_qp)
ABSENT(ibv_attach_mcast)
ABSENT(ibv_create_srq)
ABSENT(ibv_destroy_srq)
ABSENT(ibv_detach_mcast)
ABSENT(ibv_query_pkey)
ABSENT(ibv_reg_dmabuf_mr)
ABSENT(mlx5dv_create_mkey)
ABSENT(mlx5dv_create_qp)
ABSENT(mlx5dv_crypto_login)
ABSENT(mlx5dv_dek_create)
ABSENT(mlx5dv_dek_destroy)
ABSENT(mlx5dv_destroy_mkey)
ABSENT(mlx5dv_devx_general_cmd)
ABSENT(mlx5dv_open_device)
ABSENT(mlx5dv_qp_ex_from_ibv_qp_ex)
ABSENT(mlx5dv_reg_dmabuf_mr)
