/*
 * Two processes pass one cache line back and forth. Under `serve` they share no mapping yet, so
 * the responder makes a shared memory object with a random name, and its address is that name.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "loop/engine_table.h"

#define MESSAGE_BYTES 64

struct shm {
    _Atomic uint64_t *line; /* counts messages: requests are odd, replies even */
    uint64_t count;         /* as this end last saw or left it */
    char name[48];          /* of the shared memory object; "" without one */
};

static int name_object(struct engine *engine, const struct engine_address *address)
{
    struct shm *shm = engine->state;
    uint64_t id[2];

    if (address->length != sizeof(id))
        return failure_set(&engine->failure, -EPROTO,
                           "the peer sent a malformed shared memory address");
    memcpy(id, address->bytes, sizeof(id));
    snprintf(shm->name, sizeof(shm->name), "/whylat-%016" PRIx64 "%016" PRIx64, id[0], id[1]);
    return 0;
}

static int map_object(struct shm *shm, int flags)
{
    int fd = shm_open(shm->name, O_RDWR | flags, S_IRUSR | S_IWUSR);

    if (fd < 0)
        return -errno;
    int error = -posix_fallocate(fd, 0, CACHE_LINE);
    void *line = mmap(NULL, CACHE_LINE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);

    if (line == MAP_FAILED)
        error = -errno;
    else
        shm->line = line;
    close(fd);
    return error;
}

static int create_object(struct engine *engine)
{
    engine->address.length = 2 * sizeof(uint64_t);
    int error = getrandom(engine->address.bytes, engine->address.length, 0) < 0 ? -errno : 0;

    if (!error)
        error = name_object(engine, &engine->address);
    if (!error)
        error = map_object(engine->state, O_CREAT | O_EXCL);
    if (error)
        return failure_set(&engine->failure, error,
                           "cannot make a file in /dev/shm: %s; mount a tmpfs there",
                           strerror(-error));
    return 0;
}

static int shm_engine_open(struct engine *engine, const struct engine_options *options)
{
    struct shm *shm = calloc(1, sizeof(*shm));

    if (!shm)
        return failure_set(&engine->failure, -ENOMEM, "out of memory");
    engine->state = shm;
    engine->info.shape = SHAPE_PING_PONG;
    text_copy(engine->info.summary, sizeof(engine->info.summary),
              "shm  one cache line between two processes");
    shm->line = options->shared_page;
    return !shm->line && options->role == ROLE_RESPONDER ? create_object(engine) : 0;
}

static int shm_connect(struct engine *engine, const struct engine_address *peer)
{
    struct shm *shm = engine->state;

    if (shm->line)
        return 0;
    int error = name_object(engine, peer);
    if (error)
        return error;
    error = map_object(shm, 0);
    if (error)
        return failure_set(&engine->failure, error,
                           "cannot open the server's shared memory: %s; --transport shm needs both "
                           "ends on one host, with one /dev/shm, as one user",
                           strerror(-error));
    shm_unlink(shm->name);
    return 0;
}

static int shm_post(struct engine *engine)
{
    struct shm *shm = engine->state;

    atomic_store_explicit(shm->line, ++shm->count, memory_order_release);
    return 0;
}

static int shm_poll(struct engine *engine)
{
    struct shm *shm = engine->state;

    if (atomic_load_explicit(shm->line, memory_order_acquire) == shm->count)
        return 0;
    shm->count++;
    return 1;
}

static void shm_close(struct engine *engine)
{
    struct shm *shm = engine->state;

    if (shm && shm->name[0]) {
        shm_unlink(shm->name);
        if (shm->line)
            munmap((void *)shm->line, CACHE_LINE);
    }
    free(shm);
}

static const struct engine_ops ops = {
    .open = shm_engine_open,
    .connect = shm_connect,
    .post = shm_post,
    .poll = shm_poll,
    .close = shm_close,
};

const struct engine_type engine_shm = {
    .name = "shm",
    .doc = "a cache line between two processes (the default on one host without RDMA)",
    .flags = ENGINE_ONE_HOST,
    .message_bytes = MESSAGE_BYTES,
    .ops = &ops,
    .fallback_note = "this host has no active RDMA port, so this measured shared memory "
                     "(--transport shm), not RDMA",
};
