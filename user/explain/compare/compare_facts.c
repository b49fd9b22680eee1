#include <string.h>

#include "base/text.h"
#include "explain/compare/compare.h"
#include "model/host_keys.h"

static bool is_setting(const char *key)
{
    static const char *const keys[] = {
        FACT_HOSTNAME, FACT_KERNEL,     FACT_TRANSPORT,  FACT_HEADLINE, FACT_CPU,
        FACT_SOURCES,  "service_level", "traffic_class", "qp_timeout",  "events"};

    /* These tell one process or boot from the next, and nobody chose them. */
    static const char *const incidental[] = {HOST_BOOT_ID, HOST_PID, HOST_LOCKED_KB,
                                             HOST_QUOTA_FILE, HOST_IRQS_PARTIAL};

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (text_equal(key, keys[i]))
            return true;
    for (size_t i = 0; i < ARRAY_SIZE(incidental); i++)
        if (text_equal(key, incidental[i]))
            return false;
    return key && (text_starts_with(key, "host.") || text_starts_with(key, "process."));
}

/* `run` chooses its CPUs. A traced program merely happened to run on some, unless it was pinned. */
static bool follows_chance(const char *key, const struct facts *before, const struct facts *after)
{
    static const char *const by_cpu[] = {FACT_CPU,        HOST_CPUS,        HOST_IRQS,
                                         HOST_IRQS_FIXED, HOST_IRQ_DEVICES, HOST_SIBLINGS,
                                         HOST_NUMA_NODE};

    if (text_equal(facts_get(after, FACT_COMMAND) ?: "run", "run") ||
        text_equal(facts_get(before, HOST_CPUS), facts_get(after, HOST_CPUS)))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(by_cpu); i++)
        if (text_equal(key, by_cpu[i]))
            return true;
    return false;
}

static const char *past_pids(const char *text)
{
    if (!text_starts_with(text, "pid ") && !text_starts_with(text, "pids ") &&
        !text_starts_with(text, "tid "))
        return text;
    text = strchr(text, ' ');
    return text + strspn(text, " ,0123456789");
}

static bool equal_but_for_pids(const char *a, const char *b)
{
    for (;; a++, b++) {
        a = past_pids(a);
        b = past_pids(b);
        if (*a != *b || !*a)
            return *a == *b;
    }
}

static int compare_side(struct comparison *comparison, const struct facts *before,
                        const struct facts *after, unsigned participant)
{
    int error = 0;

    /* A fact that one run lacks is unknown there, not different. */
    vector_for_each (fact, &after->list) {
        const char *earlier = is_setting(fact->key) ? facts_get(before, fact->key) : NULL;

        if (!error && earlier && fact->value && !equal_but_for_pids(earlier, fact->value) &&
            !follows_chance(fact->key, before, after))
            error =
                vector_push(&comparison->changes,
                            (struct changed_fact){fact->key, {earlier, fact->value}, participant});
    }
    return error;
}

int compare_facts(struct comparison *comparison, const struct report *const reports[RUN_COUNT])
{
    size_t count =
        MAX(reports[RUN_BEFORE]->participants.count, reports[RUN_AFTER]->participants.count);
    int error = 0;

    for (unsigned participant = 0; participant < count && !error; participant++)
        error = compare_side(comparison, report_facts(reports[RUN_BEFORE], participant),
                             report_facts(reports[RUN_AFTER], participant), participant);
    for (int run = 0; run < RUN_COUNT && !error; run++) {
        losses_merge(&comparison->losses, &reports[run]->losses);
        if (losses_total(&reports[run]->losses))
            error = comparison_note(comparison, "%s lost events, so its figures may read too low",
                                    comparison->files[run]);
    }
    return error;
}
