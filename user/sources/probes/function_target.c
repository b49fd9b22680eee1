#include "sources/probes/function_target.h"

#include <errno.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "sources/probes/landing_sites.h"
#include "symbols/function_exits.h"
#include "symbols/function_lookup.h"
#include "symbols/plt.h"

/* With more callers than this, each gets its probe when it first calls. */
#define MAX_CALLERS_AHEAD 32

struct target {
    struct probe_sites *sites;
    struct probe_file *file;
    struct probe_file *program; /* may be NULL */
    const char *symbol;
    uint32_t number;
    struct label_request label;
};

const char *function_target_symbol(const char *request)
{
    for (const char *colon = request; (colon = strpbrk(colon, ":[(<")); colon += 2) {
        if (*colon != ':') /* as in name[abi:cxx11] */
            break;
        if (colon[1] != ':')
            return colon + 1;
    }
    return request;
}

/* Offsets in struct pt_regs of the registers that hold the arguments. */
#if defined(__x86_64__)
static const uint8_t c_registers[] = {14, 13, 12, 11, 9, 8};
static const uint8_t go_registers[] = {10, 5, 11, 14, 13, 9, 8, 7, 6};
#else
static const uint8_t c_registers[] = {0, 1, 2, 3, 4, 5, 6, 7};
static const uint8_t go_registers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
#endif

static int plan_label(const struct target *target, struct probe_site *site)
{
    bool is_go = target->file->code.is_go;
    const uint8_t *registers = is_go ? go_registers : c_registers;
    size_t count = is_go ? ARRAY_SIZE(go_registers) - 1 : ARRAY_SIZE(c_registers);
    unsigned argument = target->label.argument;

    if (!target->label.type)
        return 0;
    if (argument >= count)
        return -ERANGE;
    site->plan.label_type = target->label.type;
    site->plan.label_place = LABEL_IN_REGISTER;
    site->plan.label_register = registers[argument] * sizeof(uint64_t);
    site->plan.length_register = registers[argument + is_go] * sizeof(uint64_t);
    site->label_size = target->label.size;
    return 0;
}

static int add_callers_in(const struct target *target, struct probe_file *file, uint64_t callee)
{
    struct addresses calls = {0};
    int error = code_file_find_calls(&file->code, callee, &calls);

    for (size_t i = 0; i < calls.count && calls.count <= MAX_CALLERS_AHEAD && !error; i++) {
        error = probe_sites_after_call(target->sites, file, calls.items[i],
                                       &(struct probe_site *){NULL});
        error = error == -EILSEQ ? 0 : error;
    }
    vector_free(&calls);
    return error;
}

/* A call that goes on in code without probes ends where its caller resumes. */
static int add_callers(const struct target *target, uint64_t function)
{
    struct probe_file *files[] = {target->file, target->program};
    int error = add_callers_in(target, target->file, function);

    for (size_t i = 0; i < ARRAY_SIZE(files) && !error; i++) {
        uint64_t stub = files[i] ? plt_stub_of(files[i]->code.image, target->symbol) : 0;

        error = stub ? add_callers_in(target, files[i], stub) : 0;
    }
    return error;
}

static int add_exits(const struct target *target, const struct addresses *exits, bool are_returns)
{
    vector_for_each (address, exits) {
        struct probe_site *site = NULL;
        int error = probe_sites_at(target->sites, target->file, *address, &site);

        if (error)
            return error;
        site->roles.is_return |= are_returns;
        site->roles.is_jump |= !are_returns;
    }
    return 0;
}

static int add_function(const struct target *target, uint64_t function)
{
    struct function_exits exits;
    struct probe_site *entry = NULL;
    int error = function_exits_find(&target->file->code, function, &exits);

    error = error ?: probe_sites_at(target->sites, target->file, exits.entry.address, &entry);
    if (!error) {
        entry->plan.is_start = true;
        entry->roles.enters |= 1ULL << target->number;
        entry->roles.loops_to_entry = exits.loops_to_entry;
        entry->roles.is_jump |= exits.is_incomplete;
        error = plan_label(target, entry);
    }
    error = error ?: add_exits(target, &exits.returns, true);
    error = error ?: add_exits(target, &exits.jumps, false);
    if (!error && (exits.jumps.count || exits.is_incomplete))
        error = add_callers(target, function);
    function_exits_free(&exits);
    return error;
}

static int explain(int error, const struct target *target)
{
    const char *symbol = target->symbol;
    const char *file = target->file->name;

    switch (error) {
    case -ESRCH:
        return log_failure(error,
                           "%s has no function '%s'; if a library has it, name that, as in "
                           "libc:fsync; a stripped file needs its debug symbols installed",
                           file, symbol);
    case -ENOTSUP:
        return log_failure(error,
                           "'%s' in %s picks code of another file at start-up (IFUNC), such as the "
                           "vDSO; name a caller",
                           symbol, file);
    case -EILSEQ:
        return log_failure(error, "no probe fits the first instruction of '%s'; name a caller",
                           symbol);
    case -E2BIG:
        return log_failure(error, "'%s' would take the probes past %d; name fewer functions",
                           symbol, CALLS_MAX_SITES);
    case -ERANGE:
        return log_failure(error, "--label: arg%u of '%s' is not passed in a register",
                           target->label.argument, symbol);
    default:
        return log_failure(error, "cannot probe '%s' in %s: %s", symbol, file, strerror(-error));
    }
}

int function_target_add(struct probe_sites *sites, const struct child_options *process,
                        const struct function_requests *requests, uint32_t number)
{
    const char *request = requests->list[number].text;
    struct target target = {.sites = sites,
                            .program = target_file_program(sites, process),
                            .symbol = function_target_symbol(request),
                            .number = number,
                            .label = requests->label};
    struct addresses functions = {0};
    char object[PATH_MAX];

    text_copy(object, CLAMP((size_t)(target.symbol - request), 1U, sizeof(object)), request);
    int error = target_file_open(sites, process, object, &target.file);
    if (error)
        return error;
    error = function_lookup(&target.file->code, target.symbol, &functions);
    vector_for_each (function, &functions)
        error = error ?: add_function(&target, *function);
    vector_free(&functions);
    error = error ?: landing_sites_add(sites, target.file, target.program);
    return error ? explain(error, &target) : 0;
}
