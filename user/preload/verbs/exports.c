/*
 * The functions that make and end the objects, in place of those of libibverbs and of the vendors'
 * libraries. The vendors' headers are left out, because the build host's may be older.
 */
#include "preload/verbs/exports.h"

#include <errno.h>
#include <string.h>

#include "preload/verbs/objects.h"
#include "preload/verbs/symbols.h"

#define EXPORT __attribute__((visibility("default")))
/* Declares `real`. Only a weak reference can lead here while there is none. */
#define REAL(name, otherwise)                                                                      \
    __typeof__(name) *real = symbol_next(#name);                                                   \
    if (!real)                                                                                     \
    return errno = ENOSYS, (otherwise)

#define MLX5_QP_OR_CQ 3           /* MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ */
#define MLX5_CREATE_QP "\x05\x00" /* how that command to the firmware begins */

EXPORT struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    REAL(ibv_open_device, NULL);
    return adopt_device(real(device));
}

EXPORT struct ibv_context *ibv_import_device(int cmd_fd)
{
    REAL(ibv_import_device, NULL);
    return adopt_device(real(cmd_fd));
}

EXPORT struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    REAL(ibv_create_qp, NULL);
    return adopt_qp(real(pd, qp_init_attr), qp_init_attr);
}

EXPORT int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    REAL(ibv_modify_qp, ENOSYS);
    int error = real(qp, attr, attr_mask);

    note_modified_qp(qp, !error && attr_mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RESET);
    return error;
}

EXPORT int ibv_destroy_qp(struct ibv_qp *qp)
{
    REAL(ibv_destroy_qp, ENOSYS);
    forget_qp(qp);
    return real(qp);
}

EXPORT int ibv_destroy_cq(struct ibv_cq *cq)
{
    REAL(ibv_destroy_cq, ENOSYS);
    int error = real(cq);

    if (!error)
        forget_cq(cq);
    return error;
}

EXPORT struct ibv_context *mlx5dv_open_device(struct ibv_device *device, void *own)
{
    REAL(mlx5dv_open_device, NULL);
    return adopt_device(real(device, own));
}

EXPORT struct ibv_qp *mlx5dv_create_qp(struct ibv_context *context,
                                       struct ibv_qp_init_attr_ex *attr, void *own)
{
    REAL(mlx5dv_create_qp, NULL);
    return adopt_extended_qp(real(context, attr, own), attr);
}

EXPORT struct ibv_cq_ex *mlx5dv_create_cq(struct ibv_context *context,
                                          struct ibv_cq_init_attr_ex *attr, void *own)
{
    REAL(mlx5dv_create_cq, NULL);
    struct ibv_cq_init_attr_ex copy = {0};

    attr = with_qp_number(attr, &copy);
    return adopt_extended_cq(real(context, attr, own), attr->wc_flags);
}

EXPORT int mlx5dv_init_obj(void *objects, uint64_t types)
{
    REAL(mlx5dv_init_obj, ENOSYS);
    int error = real(objects, types);

    if (!error && types & MLX5_QP_OR_CQ)
        note_bypass();
    return error;
}

EXPORT void *mlx5dv_devx_obj_create(struct ibv_context *context, const void *in, size_t in_size,
                                    void *out, size_t out_size)
{
    REAL(mlx5dv_devx_obj_create, NULL);
    void *object = real(context, in, in_size, out, out_size);

    if (object && !memcmp(in, MLX5_CREATE_QP, sizeof(MLX5_CREATE_QP) - 1))
        note_bypass();
    return object;
}

EXPORT struct ibv_qp *efadv_create_driver_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr,
                                             uint32_t type)
{
    REAL(efadv_create_driver_qp, NULL);
    return adopt_qp(real(pd, attr, type), attr);
}

EXPORT struct ibv_qp *efadv_create_qp_ex(struct ibv_context *context,
                                         struct ibv_qp_init_attr_ex *attr, void *own, uint32_t size)
{
    REAL(efadv_create_qp_ex, NULL);
    return adopt_extended_qp(real(context, attr, own, size), attr);
}

EXPORT struct ibv_cq_ex *efadv_create_cq(struct ibv_context *context,
                                         struct ibv_cq_init_attr_ex *attr, void *own, uint32_t size)
{
    REAL(efadv_create_cq, NULL);
    struct ibv_cq_init_attr_ex copy = {0};

    attr = with_qp_number(attr, &copy);
    return adopt_extended_cq(real(context, attr, own, size), attr->wc_flags);
}

EXPORT int efadv_query_qp_wqs(struct ibv_qp *qp, void *sends, void *receives, uint32_t size)
{
    REAL(efadv_query_qp_wqs, ENOSYS);
    int error = real(qp, sends, receives, size);

    if (!error)
        note_bypass();
    return error;
}

EXPORT struct ibv_qp *hnsdv_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
                                      void *own)
{
    REAL(hnsdv_create_qp, NULL);
    return adopt_extended_qp(real(context, attr, own), attr);
}

#define NAMED(function) #function, function

void *export_named(const char *name)
{
    static const struct {
        const char *name;
        void *function;
    } exports[] = {
        {NAMED(ibv_open_device)},        {NAMED(ibv_import_device)},
        {NAMED(ibv_create_qp)},          {NAMED(ibv_modify_qp)},
        {NAMED(ibv_destroy_qp)},         {NAMED(ibv_destroy_cq)},
        {NAMED(mlx5dv_open_device)},     {NAMED(mlx5dv_create_qp)},
        {NAMED(mlx5dv_create_cq)},       {NAMED(mlx5dv_init_obj)},
        {NAMED(mlx5dv_devx_obj_create)}, {NAMED(efadv_create_driver_qp)},
        {NAMED(efadv_create_qp_ex)},     {NAMED(efadv_create_cq)},
        {NAMED(efadv_query_qp_wqs)},     {NAMED(hnsdv_create_qp)},
    };

    for (size_t i = 0; i < sizeof(exports) / sizeof(exports[0]); i++)
        if (!strcmp(name, exports[i].name))
            return exports[i].function;
    return NULL;
}
