#include "advice/advice.h"

#include <errno.h>
#include <stdio.h>

#include "advice/remedy.h"
#include "base/text.h"
#include "model/host_keys.h"

/* Advice is given if it could win this part of the lost time, or the worst single delay. */
#define MAJOR_PART 20
/* Smaller causes than this part are not looked at, which also bounds the work. */
#define NEGLIGIBLE_PART 1000

struct adviser {
    struct report *report;
    struct names *names;
    const struct cause_total *worst;
    const char *worst_text;
    uint64_t lost_ns;
    bool one_host;
};

static bool is_one_host(const struct report *report)
{
    const char *boot = facts_get(report_facts(report, PARTICIPANT_LOCAL), HOST_BOOT_ID);
    const char *remote_boot = facts_get(report_facts(report, PARTICIPANT_PEER), HOST_BOOT_ID);

    if (boot && remote_boot)
        return text_equal(boot, remote_boot);
    return report->participants.count <= 1 ||
           report_participant(report, PARTICIPANT_PEER).host == PARTICIPANT_LOCAL;
}

static const struct facts *facts_of(const struct adviser *adviser, unsigned participant)
{
    const struct report *report = adviser->report;
    const char *transport = facts_get(report_facts(report, PARTICIPANT_LOCAL), FACT_TRANSPORT);

    if (!facts_get(report_facts(report, participant), HOST_ONLINE) && text_equal(transport, "shm"))
        return report_facts(report, PARTICIPANT_LOCAL);
    return report_facts(report, participant);
}

/*
 * The CPUs to make quiet. Two ends on one host go together, or each would be told to hand its
 * work to the other. Returns false for a thread that roams.
 */
static bool choose_cpus(const struct adviser *adviser, const struct culprit *culprit, bool own_loop,
                        struct cpu_mask *cpus)
{
    const struct facts *facts = facts_of(adviser, culprit->participant);
    struct cpu_mask online;
    struct cpu_mask other;

    tuning_cpus(facts, HOST_CPUS, cpus);
    tuning_cpus(facts, HOST_ONLINE, &online);
    bool roams =
        !own_loop && cpu_mask_count(&online) > 1 && cpu_mask_count(cpus) >= cpu_mask_count(&online);
    if (roams)
        *cpus = (struct cpu_mask){0};
    cpu_mask_add(cpus, culprit->cpu);
    if (adviser->one_host &&
        tuning_cpus(report_facts(adviser->report, !culprit->participant), HOST_CPUS, &other))
        cpu_mask_for_each (cpu, &other)
            cpu_mask_add(cpus, cpu);
    return !roams;
}

static void find_remedy(const struct adviser *adviser, const struct cause_total *cause,
                        struct finding *finding)
{
    const struct report *report = adviser->report;
    const struct culprit *culprit = &cause->culprit;
    struct tuning_host host;
    struct cpu_mask cpus;
    struct remedy_case the_case = {
        .cause = cause,
        .host = &host,
        .major = cause->ns >= adviser->lost_ns / MAJOR_PART || cause == adviser->worst,
        .own_loop =
            text_equal(facts_get(report_facts(report, PARTICIPANT_LOCAL), FACT_COMMAND), "run")};

    the_case.pinned = choose_cpus(adviser, culprit, the_case.own_loop, &cpus);
    tuning_host_init(&host, facts_of(adviser, culprit->participant), &cpus);
    vector_for_each (counter, &report->counters)
        if (counter->role < COUNTER_ROLE_COUNT &&
            (counter->participant == culprit->participant || culprit->kind == KIND_FABRIC))
            the_case.counters[counter->role] += counter->increase;
    remedy_find(&the_case, finding);
}

static const char *place_in_text(const struct adviser *adviser, const struct culprit *culprit,
                                 const char *text)
{
    const struct report *report = adviser->report;
    const char *host = facts_get(report_facts(report, culprit->participant), FACT_HOSTNAME);

    if ((adviser->one_host && (culprit->participant == PARTICIPANT_LOCAL ||
                               facts_get(facts_of(adviser, culprit->participant), HOST_ONLINE))) ||
        culprit->kind == KIND_FABRIC || culprit->kind == KIND_TRANSPORT)
        return names_intern(adviser->names, text);
    if (!host ||
        text_equal(host, facts_get(report_facts(report, !culprit->participant), FACT_HOSTNAME)))
        host = culprit->participant == PARTICIPANT_LOCAL ? "this host" : "the peer";
    return names_format(adviser->names, "on %.64s, %s", host, text);
}

static int advise_on(struct adviser *adviser, const struct cause_total *cause)
{
    const struct culprit *culprit = &cause->culprit;
    struct finding finding;

    if (culprit->kind >= KIND_COUNT)
        return 0;
    find_remedy(adviser, cause, &finding);
    if (finding.state != FINDING_JITTER)
        return 0;
    struct advice advice = {.text = place_in_text(adviser, culprit, finding.text),
                            .command = names_intern(adviser->names, finding.command),
                            .ns = cause->ns,
                            .kind = culprit->kind,
                            .participant = culprit->participant};
    if (text_equal(advice.command, NAMES_OVERFLOW))
        advice.command = NULL;
    if (cause == adviser->worst)
        adviser->worst_text = advice.text;
    vector_for_each (known, &adviser->report->advice) {
        if (known->text == advice.text && known->command == advice.command) {
            known->ns += advice.ns;
            return 0;
        }
    }
    return vector_push(&adviser->report->advice, advice);
}

static int by_win(const void *left, const void *right)
{
    const struct advice *a = left;
    const struct advice *b = right;

    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : text_compare(a->text, b->text);
}

int advice_fill(struct report *report, struct names *names)
{
    struct adviser adviser = {.report = report, .names = names, .one_host = is_one_host(report)};
    size_t kept = 0;

    report->advice.count = 0;
    vector_for_each (result, &report->results) {
        adviser.lost_ns += result->excess_ns;
        vector_for_each (cause, &result->causes)
            if (!adviser.worst || cause->worst_ns > adviser.worst->worst_ns)
                adviser.worst = cause;
    }
    vector_for_each (result, &report->results)
        vector_for_each (cause, &result->causes)
            if ((cause->ns > adviser.lost_ns / NEGLIGIBLE_PART || cause == adviser.worst) &&
                advise_on(&adviser, cause))
                return -ENOMEM;
    vector_for_each (advice, &report->advice)
        if (advice->ns >= adviser.lost_ns / MAJOR_PART || advice->text == adviser.worst_text)
            report->advice.items[kept++] = *advice;
    report->advice.count = kept;
    vector_sort(&report->advice, by_win);
    return 0;
}
