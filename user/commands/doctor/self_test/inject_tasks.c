/* Injectors that keep the victim off its CPU. */
#include <signal.h>

#include "base/clock.h"
#include "base/macros.h"
#include "commands/doctor/self_test/inject.h"

/* Waking and going to sleep take the CPU too, and only the kernel's own account has that time. */
static struct window hog(const struct injection *injection, uint64_t instant_ns)
{
    uint64_t used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    uint64_t start_ns = inject_sleep_until(instant_ns);
    uint64_t end_ns = inject_spin_until(start_ns + injection->length_ns);

    used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - used_ns;
    uint64_t margin_ns = SATURATING_SUB(used_ns, end_ns - start_ns) / 2;

    return (struct window){start_ns - margin_ns, end_ns + margin_ns};
}

static struct window stop(const struct injection *injection, uint64_t instant_ns)
{
    uint64_t start_ns = inject_sleep_until(instant_ns);
    inject_must(kill((pid_t)injection->victim, SIGSTOP), "SIGSTOP");
    inject_sleep_until(start_ns + injection->length_ns);
    inject_must(kill((pid_t)injection->victim, SIGCONT), "SIGCONT");
    return (struct window){start_ns, clock_now_ns()};
}

const struct injector inject_hog = {"hog", NULL, hog};
const struct injector inject_stop = {"stop", NULL, stop};
