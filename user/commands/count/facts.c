#include "commands/count/facts.h"

#include "base/format.h"

#define HEADLINE_COMMAND_SIZE 60

static const char *describe_command(char *const *argv, struct names *names)
{
    char text[HEADLINE_COMMAND_SIZE];
    size_t used = 0;

    for (; *argv && used < sizeof(text); argv++)
        used += (size_t)snprintf(text + used, sizeof(text) - used, "%s%s", used ? " " : "", *argv);
    return names_format(names, "%s%s", text, used < sizeof(text) ? "" : "...");
}

const char *count_headline(const struct counting_options *options, struct names *names)
{
    char cpus[128];

    switch (options->counter.scope) {
    case COUNTER_HOST:
        return names_intern(names, "all processes");
    case COUNTER_CGROUP:
        return names_format(names, "cgroup %s", options->counter.cgroup);
    case COUNTER_CPUS:
        return names_format(names, "cpu %s",
                            cpu_mask_format(&options->counter.cpus, cpus, sizeof(cpus)));
    default:
        return options->child.argv ? describe_command(options->child.argv, names)
                                   : names_format(names, "pid %d", options->child.pid);
    }
}

static const char *why_inexact(const struct counter_losses *losses, struct names *names)
{
    uint64_t dropped = losses->dropped_events + losses->dropped_threads;

    if (dropped)
        return names_format(names,
                            "a table was full, and %s events or threads found no room; give a "
                            "larger --table-size",
                            format_count(dropped).text);
    if (losses->skipped)
        return names_format(names,
                            "the kernel skipped the counting of %s events, of any process, while "
                            "a preempted task held the program",
                            format_count(losses->skipped).text);
    if (losses->untimed)
        return names_format(names, "the counts are whole, but up to %s events were not timed",
                            format_count(losses->untimed).text);
    return losses->cpus_changed ? "a CPU went online or offline, and lacks its perf events" : NULL;
}

int count_send_facts(const struct feed *feed, const struct count_result *result,
                     struct counter_session *counter)
{
    struct counter_losses losses = counter_final_losses(counter);
    struct loss loss = {result->whole.start_ns, result->whole.end_ns,
                        losses.dropped_events + losses.dropped_threads + losses.skipped,
                        LOSS_UNSPECIFIED};
    const struct fact facts[] = {
        {FACT_HEADLINE, result->headline},
        {FACT_COUNT_INEXACT, why_inexact(&losses, feed->names)},
        {FACT_COUNT_NO_PMU,
         losses.unreadable_meters ? "the PMU had no counter free for them" : result->no_pmu},
        {FACT_COUNT_UNSEEN, counter_unseen()},
    };
    int error =
        loss.count ? sink_send(&feed->sink, &(struct event){.type = EVENT_LOSS, .loss = loss}) : 0;

    for (size_t i = 0; i < ARRAY_SIZE(facts) && !error; i++)
        if (facts[i].value)
            error = feed_fact(feed, PARTICIPANT_LOCAL, facts[i].key, "%s", facts[i].value);
    return error;
}
