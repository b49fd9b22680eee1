/* Injectors that keep the victim off its CPU. */
#include <signal.h>

#include "base/clock.h"
#include "commands/doctor/self_test/inject.h"

static struct window hog(const struct injection *injection, uint64_t instant_ns)
{
    uint64_t start_ns = inject_sleep_until(instant_ns);
    return (struct window){start_ns, inject_spin_until(start_ns + injection->length_ns)};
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
