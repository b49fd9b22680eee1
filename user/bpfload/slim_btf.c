#include "bpfload/slim_btf.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/map.h"
#include "base/vector.h"
#include "bpfload/kernel_btf.h"

struct selection {
    VECTOR(__u32) ids; /* the kernel's, in the order of the new ones */
    struct map new_ids;
    int error;
};

static __u32 select_type(struct selection *selection, __u32 id)
{
    __u32 *new_id = id ? map_insert(&selection->new_ids, &id) : NULL;

    if (id && (!new_id || (!*new_id && vector_push(&selection->ids, id))))
        selection->error = -ENOMEM;
    if (new_id && !*new_id)
        *new_id = (__u32)selection->ids.count;
    return new_id ? *new_id : 0;
}

/* Of a struct's or an enum's name without its "___flavour"; else 0. A collision only costs time. */
static uint64_t name_hash(const struct btf *btf, __u32 id)
{
    const struct btf_type *type = btf__type_by_id(btf, id);

    if (!(btf_is_composite(type) || btf_is_enum(type)) || !type->name_off)
        return 0;
    const char *name = btf__name_by_offset(btf, type->name_off);
    const char *flavour = strstr(name, "___");
    return hash_bytes(name, flavour ? (size_t)(flavour - name) : strlen(name)) | 1;
}

static void select_namesakes(struct selection *selection, const struct btf *kernel,
                             const struct btf *object)
{
    struct map wanted = MAP_OF(uint64_t, bool);

    for (__u32 id = 1; id < btf__type_cnt(object); id++)
        if (!map_insert(&wanted, &(uint64_t){name_hash(object, id)}))
            selection->error = -ENOMEM;
    for (__u32 id = 1, count = btf__type_cnt(kernel); id < count; id++) {
        uint64_t hash = name_hash(kernel, id);

        if (hash && map_find(&wanted, &hash))
            select_type(selection, id);
    }
    map_free(&wanted);
}

/* To CO-RE all pointers are alike, so none is followed. */
static void renumber(struct selection *selection, struct btf_type *type)
{
    if (btf_is_composite(type)) {
        for (int i = 0; i < btf_vlen(type); i++)
            btf_members(type)[i].type = select_type(selection, btf_members(type)[i].type);
    } else if (btf_is_array(type)) {
        btf_array(type)->type = select_type(selection, btf_array(type)->type);
        btf_array(type)->index_type = select_type(selection, btf_array(type)->index_type);
    } else if (btf_is_ptr(type)) {
        type->type = 0;
    } else if (btf_is_mod(type) || btf_is_typedef(type)) {
        type->type = select_type(selection, type->type);
    }
}

static int write_types(int fd, const struct btf *kernel, const struct btf *object)
{
    struct selection selection = {.new_ids = MAP_OF(__u32, __u32)};
    struct btf *slim = btf__new_empty();
    __u32 size = 0;

    if (!slim)
        return -ENOMEM;
    select_namesakes(&selection, kernel, object);
    for (size_t i = 0; i < selection.ids.count && !selection.error; i++) {
        int id = btf__add_type(slim, kernel, btf__type_by_id(kernel, selection.ids.items[i]));

        if (id < 0)
            selection.error = id;
        else
            renumber(&selection, (struct btf_type *)btf__type_by_id(slim, (__u32)id));
    }
    const void *bytes = selection.error ? NULL : btf__raw_data(slim, &size);
    if (!selection.error && (!bytes || write(fd, bytes, size) != (ssize_t)size))
        selection.error = -ENOMEM;
    btf__free(slim);
    vector_free(&selection.ids);
    map_free(&selection.new_ids);
    return selection.error;
}

struct slim_btf slim_btf_open(void)
{
    struct slim_btf file = {.fd = memfd_create("whylat-btf", MFD_CLOEXEC)};

    snprintf(file.path, sizeof(file.path), "/proc/self/fd/%d", file.fd);
    file.usable = file.fd >= 0 && access(file.path, R_OK) == 0;
    return file;
}

const struct bpf_object_open_opts *slim_btf_options(struct slim_btf *file)
{
    memset(&file->options, 0, sizeof(file->options));
    file->options.sz = sizeof(file->options);
    file->options.btf_custom_path = file->usable ? file->path : NULL;
    return &file->options;
}

int slim_btf_fill(const struct slim_btf *file, const struct bpf_object *object)
{
    if (!file->usable)
        return 0;
    const struct btf *kernel = kernel_btf_get();
    return kernel ? write_types(file->fd, kernel, bpf_object__btf(object)) : -ENODATA;
}

void slim_btf_close(const struct slim_btf *file)
{
    if (file->fd >= 0)
        close(file->fd);
}
