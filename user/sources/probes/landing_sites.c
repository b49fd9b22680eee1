/* The probes go on the callers' PLT stubs: libc's own code is shared with every other process. */
#include "sources/probes/landing_sites.h"

#include <errno.h>

#include "base/macros.h"
#include "symbols/function_lookup.h"
#include "symbols/plt.h"

enum landing {
    LONGJMP,
    CATCH,
    PANIC
};

static const struct {
    const char *name;
    enum landing kind;
} functions[] = {
    {"longjmp", LONGJMP},       {"_longjmp", LONGJMP},        {"siglongjmp", LONGJMP},
    {"__longjmp_chk", LONGJMP}, {"__cxa_begin_catch", CATCH}, {"rust_panic", PANIC},
    {"runtime.gopanic", PANIC}, {"runtime.Goexit", PANIC},
};

static int add_site(struct probe_sites *sites, struct probe_file *file, uint64_t function,
                    enum landing kind)
{
    struct probe_site *site = NULL;
    struct flow flow;

    if (!code_file_probe_point(&file->code, function, &flow))
        return 0;
    int error = probe_sites_at(sites, file, flow.address, &site);
    if (!error) {
        site->plan.is_longjmp = kind == LONGJMP;
        site->roles.is_landing = kind != PANIC;
        site->roles.is_panic = kind == PANIC;
    }
    return error;
}

static int add_to_file(struct probe_sites *sites, struct probe_file *file, bool is_program)
{
    int error = 0;

    if (file->has_landings)
        return 0;
    file->has_landings = true;
    for (size_t i = 0; i < ARRAY_SIZE(functions) && !error; i++) {
        uint64_t stub = plt_stub_of(file->code.image, functions[i].name);
        struct addresses found = {0};

        if (stub)
            error = vector_push(&found, stub);
        else if (is_program && function_lookup(&file->code, functions[i].name, &found) == -ENOMEM)
            error = -ENOMEM;
        vector_for_each (address, &found)
            error = error ?: add_site(sites, file, *address, functions[i].kind);
        vector_free(&found);
    }
    return error;
}

int landing_sites_add(struct probe_sites *sites, struct probe_file *file,
                      struct probe_file *program)
{
    int error = program ? add_to_file(sites, program, true) : 0;

    return error ?: add_to_file(sites, file, false);
}
