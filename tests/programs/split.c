/* split PLUGIN ROUNDS: spends 60% of its time in itself, 30% in a library and 10% in a plugin. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "split_work.h"

#define TURNS_IN_A_TENTH 200000

__attribute__((noinline)) static void own_work(uint64_t turns)
{
    multiply(turns);
}

int main(int argc, char **argv)
{
    void *plugin = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    void (*work)(uint64_t) = plugin ? (void (*)(uint64_t))dlsym(plugin, "plugin_work") : NULL;

    if (!work) {
        fputs("usage: split PLUGIN ROUNDS\n", stderr);
        return 2;
    }
    for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--) {
        own_work(6 * TURNS_IN_A_TENTH);
        linked_work(3 * TURNS_IN_A_TENTH);
        work(TURNS_IN_A_TENTH);
    }
    return dlclose(plugin);
}
