/* What a traced program controls: its perf map, its USDT arguments, its Go table and its code. */
#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"
#include "sources/probes/usdt_target.h"
#include "symbols/flow.h"
#include "symbols/go_functions.h"
#include "symbols/perf_map.h"
#include "symbols/usdt_notes.h"

static void read_perf_map(const uint8_t *data, size_t size)
{
    int fd = memfd_create("map", 0);
    struct perf_map *map = perf_map_of_file(fd);

    for (int half = 0; half < 2 && write(fd, data + half * (size / 2), size / 2) >= 0; half++) {
        const struct perf_map_entry *entry = perf_map_find(map, 0x10);

        if (entry && (0x10 - entry->start >= entry->size || !*entry->name))
            abort();
    }
    perf_map_free(map);
}

static int touch_name(void *total, const char *name, const GElf_Sym *symbol UNUSED)
{
    *(size_t *)total += strlen(name);
    return 0;
}

static void decode(int machine, const uint8_t *data, size_t size)
{
    struct flow_decoder *decoder = flow_decoder_new(machine);
    struct flow flow;

    for (size_t at = 0; at < size && flow_decode(decoder, data + at, size - at, at, &flow);
         at += flow.size)
        if (!flow.size || flow.size > size - at)
            abort();
    flow_decoder_free(decoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    struct usdt_argument argument;

    for (unsigned i = 0; i < 3; i++)
        if (usdt_argument_parse(text, i, &argument) == 0 && argument.register_offset > 248)
            abort();
    usdt_names_parse(text, &(struct usdt_names){0});
    free(text);
    read_perf_map(data, size);
    go_functions_each(data, size, 0, touch_name, &(size_t){0});
    decode(EM_X86_64, data, MIN(size, 64));
    decode(EM_AARCH64, data, size);
    return 0;
}
