/*
 * Registering memory moves its pages into a file of the fabric, at the same address. A peer maps
 * that file, and can then read and write the memory as a NIC would.
 */
#include "standin.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#undef ibv_reg_mr

static uint8_t *views[SLOTS]; /* of each region's first byte */
static struct ibv_mr *own[SLOTS];

struct pages {
    uint8_t *start;
    size_t length;
};

static struct pages pages_of(uint64_t address, uint64_t length)
{
    uint64_t page = (uint64_t)getpagesize();
    uint64_t start = address & -page;

    return (struct pages){(uint8_t *)start, ((address + length + page - 1) & -page) - start};
}

/* Maps new pages over the old ones, with the same contents. `fd` is -1 for private pages. */
static void replace_pages(struct pages pages, int fd)
{
    void *copy = mmap(NULL, pages.length, PROT_READ | PROT_WRITE,
                      fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);

    if (copy == MAP_FAILED)
        fabric_die("cannot map a region: %m");
    memcpy(copy, pages.start, pages.length);
    if (mremap(copy, pages.length, pages.length, MREMAP_MAYMOVE | MREMAP_FIXED, pages.start) ==
        MAP_FAILED)
        fabric_die("cannot move a region: %m");
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct ibv_pd *pd = calloc(1, sizeof(*pd));

    pd->context = context;
    return pd;
}

int ibv_dealloc_pd(struct ibv_pd *pd)
{
    free(pd);
    return 0;
}

static bool may_register(const struct model *model, unsigned access)
{
    unsigned changes = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;

    if (access & changes && !(access & IBV_ACCESS_LOCAL_WRITE))
        return false;
    return model->has_rdma || !(access & (changes | IBV_ACCESS_REMOTE_READ));
}

struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
                                unsigned access)
{
    struct pages pages = pages_of((uintptr_t)addr, length);

    if (iova != (uintptr_t)addr || !length || !may_register(device_of(pd->context)->model, access))
        return refuse(EOPNOTSUPP);
    for (int i = 0; i < SLOTS; i++) {
        struct pages other =
            own[i] ? pages_of((uintptr_t)own[i]->addr, own[i]->length) : (struct pages){0};

        if (other.start < pages.start + pages.length && pages.start < other.start + other.length)
            fabric_die("two regions share a page");
    }
    int key = fabric_take_slot(&fabric->mr_count);
    int fd = fabric_open("region", key);

    if (ftruncate(fd, (off_t)pages.length))
        fabric_die("no room for a region: %m");
    replace_pages(pages, fd);
    close(fd);
    fabric->mrs[key] = (struct shared_mr){iova, length, access};
    fabric_log("register %s", access & IBV_ACCESS_RELAXED_ORDERING ? "relaxed" : "strict");
    views[key] = addr;
    own[key] = malloc(sizeof(struct ibv_mr));
    *own[key] = (struct ibv_mr){pd->context, pd, addr, length, key, key, key};
    return own[key];
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    return ibv_reg_mr_iova2(pd, addr, length, (uintptr_t)addr, (unsigned)access);
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
    fabric->mrs[mr->lkey].length = 0;
    replace_pages(pages_of((uintptr_t)mr->addr, mr->length), -1);
    own[mr->lkey] = NULL;
    free(mr);
    return 0;
}

static uint8_t *map_region(uint32_t key)
{
    const struct shared_mr *mr = &fabric->mrs[key];
    struct pages pages = pages_of(mr->start, mr->length);
    int fd = fabric_open("region", (int)key);
    uint8_t *view =
        mmap(NULL, pages.length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);

    if (view == MAP_FAILED)
        fabric_die("cannot map a peer's region: %m");
    close(fd);
    return view + (mr->start - (uintptr_t)pages.start);
}

uint8_t *memory_at(uint32_t key, uint64_t address, uint64_t length, unsigned access)
{
    const struct shared_mr *mr = &fabric->mrs[key < SLOTS ? key : 0];

    if (address < mr->start || length > mr->length || address - mr->start > mr->length - length ||
        !mr->length || (mr->access & access) != access)
        return NULL;
    if (unlikely(!views[key]))
        views[key] = map_region(key);
    return views[key] + (address - mr->start);
}
