#include "symbols/object_store.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "host/live_thread.h"
#include "symbols/regular_file.h"

#define MAX_ROOTS 256

struct file_key {
    uint64_t device;
    uint64_t inode;
    uint64_t path_hash;
};

void object_store_init(struct object_store *store)
{
    *store = (struct object_store){.by_file = MAP_OF(struct file_key, struct object *)};
}

void object_store_free(struct object_store *store)
{
    vector_for_each (object, &store->all)
        object_free(*object);
    vector_for_each (root, &store->roots)
        close(root->fd);
    vector_free(&store->all);
    vector_free(&store->roots);
    map_free(&store->by_file);
}

/* Every 64-bit process has the same vDSO as we do. */
static int copy_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    int fd = header ? memfd_create("vdso", MFD_CLOEXEC) : -1;

    if (fd < 0)
        return -1;
    size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
    if (write(fd, header, size) == (ssize_t)size)
        return fd;
    close(fd);
    return -1;
}

/* A root is kept, as it still leads to the files of processes that end before we can look. */
static int root_of(struct object_store *store, uint32_t pid)
{
    char path[64];
    struct stat status;

    snprintf(path, sizeof(path), "/proc/%u/root", pid);
    if (stat(path, &status))
        return AT_FDCWD;
    vector_for_each (root, &store->roots)
        if (root->device == status.st_dev && root->inode == status.st_ino)
            return root->fd;
    int fd = store->roots.count < MAX_ROOTS ? open(path, O_PATH | O_CLOEXEC) : -1;
    if (fd < 0)
        return AT_FDCWD;
    if (vector_push(&store->roots, (struct known_root){status.st_dev, status.st_ino, fd}) == 0)
        return fd;
    close(fd);
    return AT_FDCWD;
}

static int open_mapped(struct object_store *store, uint32_t pid, const struct file_mapping *mapping,
                       int *root)
{
    uint64_t inode = mapping->inode == MAPPING_ANY_INODE ? 0 : mapping->inode;
    char path[PATH_MAX + 64];

    pid = (uint32_t)live_thread_of((pid_t)pid);
    *root = root_of(store, pid);
    snprintf(path, sizeof(path), "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start,
             mapping->end);
    int fd = regular_file_open(AT_FDCWD, path, inode);
    if (fd >= 0)
        return fd;
    /* Two mount namespaces can share their root folder and nothing else. */
    snprintf(path, sizeof(path), "/proc/%u/root%s", pid, mapping->path);
    fd = regular_file_open(AT_FDCWD, path, inode);
    if (fd < 0)
        fd = regular_file_open(AT_FDCWD, mapping->path, inode);
    for (size_t i = 0; i < store->roots.count && fd < 0; i++) {
        *root = store->roots.items[i].fd;
        fd = regular_file_open(*root, mapping->path, inode);
    }
    return fd;
}

struct object *object_store_get(struct object_store *store, uint32_t pid,
                                const struct file_mapping *mapping)
{
    bool is_vdso = text_equal(mapping->path, "[vdso]");
    const char *path = is_vdso && mapping->start <= UINT32_MAX ? "[vdso32]" : mapping->path;
    struct file_key key = {mapping->device, mapping->inode, hash_bytes(path, strlen(path))};
    struct object **known = map_insert(&store->by_file, &key);
    int root = AT_FDCWD;
    int fd = -1;

    if (!known || vector_reserve(&store->all, store->all.count + 1))
        return NULL;
    if (*known && (!mapping->inode || (object_has_file(*known) && !object_is_stale(*known))))
        return *known;
    if (mapping->inode)
        fd = open_mapped(store, pid, mapping, &root);
    else if (text_equal(path, "[vdso]"))
        fd = copy_vdso();
    if (fd < 0 && *known && !object_has_file(*known))
        return *known;
    *known = object_new(path, fd, root);
    store->all.items[store->all.count++] = *known;
    return *known;
}
