#include "advice/advice.h"

#include <errno.h>

#include "advice/remedy.h"
#include "base/text.h"
#include "model/host_keys.h"

/* Advice is given if it could win this part of the lost time. */
#define MAJOR_PART 20
/* This part is enough if its cause made most of the longest delay. */
#define MINOR_PART 100
/* Smaller causes than this part are not looked at, which also bounds the work. */
#define NEGLIGIBLE_PART 1000

/* One change, with all the causes that it removes. */
struct candidate {
    struct advice advice;
    uint64_t subject;
    uint64_t largest_ns; /* the advice has the words of its largest cause */
    bool made_worst;
};

struct adviser {
    struct report *report;
    struct names *names;
    uint64_t lost_ns;
    uint64_t worst_ns;
    VECTOR(struct candidate) candidates;
};

static bool share_a_host(const struct report *report, unsigned one, unsigned other)
{
    const char *boot = facts_get(report_facts(report, one), HOST_BOOT_ID);
    const char *other_boot = facts_get(report_facts(report, other), HOST_BOOT_ID);

    if (boot && other_boot)
        return text_equal(boot, other_boot);
    return report_participant(report, one).host == report_participant(report, other).host;
}

/* A participant that sent no settings may share a host with one that did. */
static const struct facts *facts_of(const struct report *report, unsigned participant)
{
    const struct facts *own = report_facts(report, participant);

    return facts_get(own, HOST_ONLINE)
               ? own
               : report_facts(report, report_participant(report, participant).host);
}

/* All measured CPUs of a host go together, or each would be told to hand its work to another. */
static void choose_cpus(const struct report *report, const struct culprit *culprit,
                        struct cpu_mask *cpus)
{
    static const char *const keys[] = {HOST_CPUS, HOST_AFFINITY};

    *cpus = (struct cpu_mask){0};
    cpu_mask_add(cpus, culprit->cpu);
    for (unsigned other = 0; other < report->participants.count; other++) {
        if (!share_a_host(report, other, culprit->participant))
            continue;
        for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
            struct cpu_mask more;

            tuning_cpus(report_facts(report, other), keys[i], &more);
            cpu_mask_for_each (cpu, &more)
                cpu_mask_add(cpus, cpu);
        }
    }
}

/* Only the thread's own affinity tells: many pinned threads can cover every CPU too. */
static bool roams(const struct facts *facts)
{
    struct cpu_mask allowed;
    struct cpu_mask isolated;
    struct cpu_mask online;

    tuning_cpus(facts, HOST_AFFINITY, &allowed);
    tuning_cpus(facts, HOST_ISOLATED, &isolated);
    tuning_cpus(facts, HOST_ONLINE, &online);
    cpu_mask_for_each (cpu, &online)
        if (!cpu_mask_has(&allowed, cpu) && !cpu_mask_has(&isolated, cpu))
            return false;
    return cpu_mask_count(&online) > 1 && cpu_mask_count(&allowed) > 1;
}

static bool is_worth_advice(const struct adviser *adviser, uint64_t ns, bool made_worst)
{
    return ns > adviser->lost_ns / (made_worst ? MINOR_PART : MAJOR_PART);
}

static bool made_worst(const struct adviser *adviser, const struct cause_total *cause)
{
    return cause->worst_ns > adviser->worst_ns / 2;
}

static bool find_remedy(const struct adviser *adviser, const struct cause_total *cause,
                        const struct hop *other_thread, struct remedy *remedy)
{
    const struct report *report = adviser->report;
    const struct facts *facts = facts_of(report, cause->culprit.participant);
    const char *command = facts_get(report_facts(report, PARTICIPANT_LOCAL), FACT_COMMAND);
    struct tuning_host host;
    struct cpu_mask cpus;
    const struct remedy_case the_case = {
        .cause = cause,
        .other_thread = other_thread,
        .host = &host,
        .major = is_worth_advice(adviser, cause->ns, made_worst(adviser, cause)),
        .own_loop = text_equal(command, "run"),
        .roams = roams(facts)};

    choose_cpus(report, &cause->culprit, &cpus);
    tuning_host_init(&host, facts, &cpus);
    return remedy_find(&the_case, remedy);
}

/* Names the host, if there is more than one. */
static const char *place_in_text(const struct adviser *adviser, unsigned participant,
                                 const char *text)
{
    const struct report *report = adviser->report;
    const char *host = facts_get(report_facts(report, participant), FACT_HOSTNAME);
    bool alone = true;

    for (unsigned other = 0; other < report->participants.count; other++) {
        if (share_a_host(report, other, participant))
            continue;
        alone = false;
        if (text_equal(host, facts_get(report_facts(report, other), FACT_HOSTNAME)))
            host = NULL;
    }
    if (alone)
        return names_intern(adviser->names, text);
    return names_format(adviser->names, "on %.64s, %s",
                        host
                            ?: participant == PARTICIPANT_LOCAL ? "this host"
                                                                : "the peer",
                        text);
}

static struct candidate *candidate_for(struct adviser *adviser, const struct remedy *remedy,
                                       unsigned participant)
{
    vector_for_each (known, &adviser->candidates)
        if (known->advice.remedy == remedy->name && known->subject == remedy->subject &&
            share_a_host(adviser->report, known->advice.participant, participant))
            return known;
    if (vector_push(&adviser->candidates,
                    (struct candidate){.advice.remedy = remedy->name, .subject = remedy->subject}))
        return NULL;
    return &adviser->candidates.items[adviser->candidates.count - 1];
}

/* The remedy for a wait is that for its root. */
static struct cause_total root_total(const struct cause_total *cause)
{
    const struct root *root = cause->culprit.root;
    struct cause_total total = *cause;

    if (root) {
        total.culprit = root->culprit;
        total.address = root->address;
        total.several_pids = false;
    }
    return total;
}

static int advise_on(struct adviser *adviser, const struct cause_total *wait)
{
    const struct root *root = wait->culprit.root;
    const struct cause_total total = root_total(wait);
    const struct cause_total *cause = &total;
    const struct culprit *culprit = &cause->culprit;
    struct remedy remedy;

    if (cause->ns <= adviser->lost_ns / NEGLIGIBLE_PART ||
        !find_remedy(adviser, cause, root && root->hop->waiter ? root->hop : NULL, &remedy))
        return 0;
    struct candidate *candidate = candidate_for(adviser, &remedy, culprit->participant);
    if (!candidate)
        return -ENOMEM;
    struct advice *advice = &candidate->advice;
    advice->ns += cause->ns;
    candidate->made_worst |= made_worst(adviser, cause);
    if (cause->ns <= candidate->largest_ns)
        return 0;
    candidate->largest_ns = cause->ns;
    advice->kind = culprit->kind;
    advice->participant = culprit->participant;
    advice->text = place_in_text(adviser, culprit->participant, remedy.finding.text);
    advice->command = names_intern(adviser->names, remedy.finding.command);
    if (text_equal(advice->command, NAMES_OVERFLOW))
        advice->command = NULL;
    return 0;
}

static int by_win(const void *left, const void *right)
{
    const struct advice *a = left;
    const struct advice *b = right;

    return COMPARE(b->ns, a->ns) ?: text_compare(a->text, b->text);
}

int advice_fill(struct report *report, struct names *names)
{
    struct adviser adviser = {.report = report, .names = names};
    int error = 0;

    report->advice.count = 0;
    vector_for_each (result, &report->results) {
        uint64_t worst_ns = SATURATING_SUB(result->latency.max, result->latency.p50);

        adviser.lost_ns += result->excess_ns;
        adviser.worst_ns = MAX(adviser.worst_ns, worst_ns);
    }
    vector_for_each (result, &report->results)
        vector_for_each (cause, &result->causes)
            error = error ?: advise_on(&adviser, cause);
    vector_for_each (candidate, &adviser.candidates)
        if (is_worth_advice(&adviser, candidate->advice.ns, candidate->made_worst))
            error = error ?: vector_push(&report->advice, candidate->advice);
    vector_free(&adviser.candidates);
    vector_sort(&report->advice, by_win);
    return error;
}
