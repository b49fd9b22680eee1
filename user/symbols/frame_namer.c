#include "symbols/frame_namer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/map.h"
#include "symbols/symbolizer.h"

/* Reading a process's maps takes its mmap lock, so junk frames must not cause it often. */
#define RELEARN_INTERVAL_NS (100 * NS_PER_MS)
/* It hears of no exits, so it starts afresh after this many. */
#define MAX_PROCESSES 1024

struct frame_namer {
    struct symbolizer *symbolizer;
    struct map learnt_ns; /* by pid */
    char text[320];
};

struct frame_namer *frame_namer_new(void)
{
    struct frame_namer *namer = calloc(1, sizeof(*namer));

    if (!namer)
        return NULL;
    namer->learnt_ns = MAP_OF(uint32_t, uint64_t);
    namer->symbolizer = symbolizer_new(false);
    if (namer->symbolizer)
        return namer;
    free(namer);
    return NULL;
}

void frame_namer_free(struct frame_namer *namer)
{
    if (!namer)
        return;
    symbolizer_free(namer->symbolizer);
    map_free(&namer->learnt_ns);
    free(namer);
}

static void meet(struct frame_namer *namer, uint32_t pid)
{
    bool is_full = namer->learnt_ns.count >= MAX_PROCESSES && !map_find(&namer->learnt_ns, &pid);
    struct symbolizer *fresh = is_full ? symbolizer_new(false) : NULL;

    if (fresh) {
        symbolizer_free(namer->symbolizer);
        map_free(&namer->learnt_ns);
        namer->symbolizer = fresh;
    }
    map_insert(&namer->learnt_ns, &pid);
}

void frame_namer_learn(struct frame_namer *namer, uint32_t pid)
{
    meet(namer, pid);
    symbolizer_learn(namer->symbolizer, pid);
}

static bool may_relearn(struct frame_namer *namer, uint32_t pid)
{
    uint64_t *learnt_ns = map_insert(&namer->learnt_ns, &pid);
    uint64_t now = clock_now_ns();

    if (!learnt_ns || now - *learnt_ns < RELEARN_INTERVAL_NS)
        return false;
    *learnt_ns = now;
    return true;
}

const char *frame_namer_name(void *context, uint32_t pid, uint64_t address)
{
    struct frame_namer *namer = context;
    struct place place;

    meet(namer, pid);
    if (!symbolizer_locate(namer->symbolizer, pid, address, &place) &&
        (!may_relearn(namer, pid) || symbolizer_learn(namer->symbolizer, pid) ||
         !symbolizer_locate(namer->symbolizer, pid, address, &place)))
        return NULL;
    struct code_name name = symbolizer_name(namer->symbolizer, place);
    if (name.symbol)
        return name.symbol;
    snprintf(namer->text, sizeof(namer->text), "%s+0x%" PRIx64, name.object, name.address);
    return namer->text;
}
