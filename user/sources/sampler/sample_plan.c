#include "sources/sampler/sample_plan.h"

#include <errno.h>

#include "base/clock.h"
#include "base/format.h"
#include "base/random.h"

#define DEFAULT_FREQUENCY 4000
#define DEFAULT_FREQUENCY_WITH_STACKS 1000
#define SHORTEST_CLOCK_PERIOD_NS 10000
#define IBS_PERIOD_STEP 16
#define VARIATION 16 /* a period varies by one part in this many, either way */
#define LONGEST_LOOP 1000

static int plan_clock(const struct pmu_event *event, struct sample_plan *plan,
                      struct failure *failure)
{
    plan->period = plan->period ?: NS_PER_SECOND / MAX(plan->frequency, 1);
    if (plan->period >= SHORTEST_CLOCK_PERIOD_NS)
        return 0;
    return failure_set(failure, -EINVAL,
                       "the period of %s is in nanoseconds, and the kernel's shortest is %d",
                       event->name, SHORTEST_CLOCK_PERIOD_NS);
}

int sample_plan_make(const struct pmu_event *event, const struct sample_request *request,
                     uint64_t max_rate, struct sample_plan *plan, struct failure *failure)
{
    bool own_terms = event->period || event->frequency;
    bool each_one_traps = event->nature == NATURE_SOFTWARE || event->nature == NATURE_WATCHPOINT;

    *plan = (struct sample_plan){.period = own_terms ? event->period : request->period,
                                 .fixed = request->fixed_period};
    if (!plan->period)
        plan->frequency = own_terms ? event->frequency : request->frequency;
    if (plan->frequency > max_rate)
        return failure_set(failure, -EINVAL,
                           "the kernel allows %s samples a second: ask for fewer, or raise "
                           "kernel.perf_event_max_sample_rate",
                           format_count(max_rate).text);
    if (plan->period > (each_one_traps ? UINT32_MAX : INT64_MAX / 2))
        return failure_set(failure, -EINVAL, "the period of %s is too long", event->name);
    if (!plan->period && !plan->frequency && each_one_traps)
        plan->period = 1;
    if (!plan->period && !plan->frequency)
        plan->frequency =
            MIN(request->stacks ? DEFAULT_FREQUENCY_WITH_STACKS : DEFAULT_FREQUENCY, max_rate);
    if (event->nature == NATURE_CLOCK && plan_clock(event, plan, failure))
        return -EINVAL;
    if (plan->fixed && !plan->period)
        return failure_set(failure, -EINVAL, "--fixed-period needs a period for %s: add -c N",
                           event->name);
    plan->thinning = each_one_traps ? (uint32_t)plan->period : 0;
    plan->redrawn = plan->period && !plan->fixed && !each_one_traps;
    return 0;
}

static bool has_small_factor(uint64_t number)
{
    for (uint64_t factor = 2; factor <= LONGEST_LOOP && factor * factor <= number; factor++)
        if (number % factor == 0)
            return true;
    return false;
}

uint64_t sample_plan_draw(const struct sample_plan *plan, bool for_ibs, uint64_t *random_state)
{
    uint64_t step = for_ibs ? IBS_PERIOD_STEP : 1;
    uint64_t steps = MAX(plan->period / step, 1);

    if (plan->thinning)
        return 1;
    if (plan->redrawn) {
        steps = random_between(random_state, steps - steps / VARIATION, steps + steps / VARIATION);
        for (int direction = random_next(random_state) & 1 ? 1 : -1; has_small_factor(steps);)
            steps += (uint64_t)(int64_t)direction;
    }
    return steps * step;
}

bool sample_plan_uses_ibs(const struct pmu_event *event, const struct perf_event_attr *attr)
{
    return event->is_ibs || (event->offered == PRECISION_IBS && attr->precise_ip);
}

struct perf_event_attr sample_plan_attr(const struct sample_plan *plan,
                                        const struct pmu_event *event,
                                        const struct sample_request *request,
                                        struct perf_event_attr attr, uint64_t *random_state)
{
    attr.freq = !plan->period;
    attr.sample_period =
        plan->period ? sample_plan_draw(plan, sample_plan_uses_ibs(event, &attr), random_state)
                     : plan->frequency;
    attr.sample_type = PERF_SAMPLE_IP;
    /* Without it, PEBS collects samples in batches that bypass the program. */
    attr.wakeup_events = 1;
    if (request->data_addresses || event->is_memory)
        attr.sample_type |= PERF_SAMPLE_ADDR;
    if (event->is_memory)
        attr.sample_type |= PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_WEIGHT;
    /* The kernel lets a program read the stack of a precise sample only from this chain. */
    if (request->stacks && attr.precise_ip)
        attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    return attr;
}
