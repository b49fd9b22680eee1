/* A report to advise on: a run between cpu 3 of node1 and cpu 5 of node2, neither of them tuned. */
#pragma once

#include "advice/advice.h"
#include "model/host_keys.h"
#include "unit.h"

static struct report report;
static struct names *names;

static inline void set_fact(unsigned participant, const char *key, const char *value)
{
    struct member *member = members_need(&report.participants, participant);

    ck_assert_int_eq(facts_set(&member->facts, (struct fact){key, value}), 0);
}

static inline void start_report(void)
{
    report_free(&report);
    names_free(names);
    names = names_new(NAMES_DEFAULT_LIMIT);
    ck_assert_int_eq(vector_push(&report.results, (struct result){.latency.max = 1000}), 0);
    set_fact(PARTICIPANT_LOCAL, FACT_COMMAND, "run");
    for (unsigned participant = 0; participant <= PARTICIPANT_PEER; participant++) {
        set_fact(participant, FACT_HOSTNAME, participant ? "node2" : "node1");
        set_fact(participant, HOST_BOOT_ID, participant ? "2" : "1");
        set_fact(participant, HOST_CPUS, participant ? "5" : "3");
        set_fact(participant, HOST_ONLINE, "0-7");
        set_fact(participant, HOST_ISOLATED, HOST_NONE);
        set_fact(participant, HOST_NOHZ_FULL, HOST_NONE);
    }
}

static inline struct cause_total *add_cause(unsigned participant, enum mechanism mechanism,
                                            const char *name, uint64_t ns)
{
    struct result *result = report.results.items;
    struct cause_total total = {.culprit = {.name = name,
                                            .cpu = participant ? 5 : 3,
                                            .participant = participant,
                                            .mechanism = mechanism},
                                .ns = ns,
                                .worst_ns = 1};

    result->excess_ns += ns;
    ck_assert_int_eq(vector_push(&result->causes, total), 0);
    return &result->causes.items[result->causes.count - 1];
}
