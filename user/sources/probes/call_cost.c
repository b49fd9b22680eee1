#include "sources/probes/call_cost.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/order.h"

#define CALLS 300

#if defined(__x86_64__)
#define EMULATED_BODY "push %rbp; pop %rbp; ret"
#define STEPPED_BODY "mov %rdi, %rax; ret"
#else
#define EMULATED_BODY "adr x0, .; ret"
#define STEPPED_BODY "mov x0, x1; ret"
#endif

__asm__(".pushsection .text; .balign 16\n"
        "call_cost_emulated: " EMULATED_BODY "; .balign 16\n"
        "call_cost_stepped: " STEPPED_BODY "; .popsection");
__attribute__((visibility("hidden"))) void call_cost_emulated(void);
__attribute__((visibility("hidden"))) void call_cost_stepped(void);

/* Turns an address into an offset in the file. The first object is the executable. */
static int find_file_offset(struct dl_phdr_info *object, size_t size UNUSED, void *context)
{
    uint64_t *place = context;

    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uint64_t into = *place - object->dlpi_addr - segment->p_vaddr;

        if (segment->p_type == PT_LOAD && into < segment->p_filesz) {
            *place = segment->p_offset + into;
            return 1;
        }
    }
    return -ENOEXEC;
}

static uint64_t median_call_ns(void (*function)(void))
{
    uint64_t times_ns[CALLS];

    for (int i = 0; i < CALLS; i++) {
        uint64_t start_ns = clock_now_ns();

        function();
        times_ns[i] = clock_now_ns() - start_ns;
    }
    qsort(times_ns, CALLS, sizeof(*times_ns), order_u64);
    return times_ns[CALLS / 2];
}

static int discard(void *context UNUSED, const struct call_record *record UNUSED,
                   const char *label UNUSED)
{
    return 0;
}

static int measure(struct uprobes *probes, struct link_closer *closer, void (*function)(void),
                   uint64_t *hit_ns)
{
    struct probe_place place = {.offset = (uintptr_t)function};
    uint64_t bare_ns = median_call_ns(function);

    if (dl_iterate_phdr(find_file_offset, &place.offset) < 0)
        return -ENOEXEC;
    place.file = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    if (place.file < 0)
        return -errno;
    int link = uprobes_attach(probes, 0, &place, getpid());
    close(place.file);
    if (link < 0)
        return link;
    uint64_t probed_ns = median_call_ns(function);
    *hit_ns = SATURATING_SUB(probed_ns, bare_ns);
    link_closer_add(closer, link);
    return 0;
}

int hit_costs_measure(struct uprobes *probes, struct link_closer *closer, struct hit_costs *costs)
{
    int error = uprobes_add_process(probes, getpid());

    error = error ?: measure(probes, closer, call_cost_emulated, &costs->emulated_ns);
    error = error ?: measure(probes, closer, call_cost_stepped, &costs->stepped_ns);
    uprobes_remove_process(probes, getpid());
    return error ?: uprobes_drain(probes, discard, NULL);
}
