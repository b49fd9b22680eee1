#include "sources/probes/call_cost.h"

#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/histogram.h"
#include "base/macros.h"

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

static uint64_t median_call_ns(void (*function)(void), struct histogram *histogram)
{
    *histogram = (struct histogram){0};
    for (int i = 0; i < CALLS; i++) {
        uint64_t start_ns = clock_now_ns();

        function();
        histogram_add(histogram, clock_now_ns() - start_ns);
    }
    return histogram_percentile(histogram, 50);
}

static int add_call(void *histogram, const struct timed_call *call)
{
    histogram_add(histogram, call->end_ns - call->start_ns);
    return 0;
}

static int measure(struct call_probes *probes, void (*function)(void), struct histogram *histogram,
                   struct call_cost *cost)
{
    uint64_t offset = (uintptr_t)function;
    uint64_t bare_ns = median_call_ns(function, histogram);

    if (dl_iterate_phdr(find_file_offset, &offset) < 0)
        return -ENOEXEC;
    int error = call_probes_attach(probes, getpid(), "/proc/self/exe", offset, 0);
    if (error)
        return error;
    uint64_t probed_ns = median_call_ns(function, histogram);
    cost->added_ns = SATURATING_SUB(probed_ns, bare_ns);
    *histogram = (struct histogram){0};
    error = call_probes_drain(probes, add_call, histogram);
    cost->inside_ns = histogram_percentile(histogram, 50);
    return error;
}

int call_costs_measure(struct call_probes *probes, struct call_costs *costs)
{
    struct histogram *histogram = malloc(sizeof(*histogram));
    int error =
        histogram ? measure(probes, call_cost_emulated, histogram, &costs->emulated) : -ENOMEM;

    if (!error)
        error = measure(probes, call_cost_stepped, histogram, &costs->stepped);
    call_probes_detach(probes);
    free(histogram);
    return error;
}
