/* What the files of the counter share. */
#pragma once

#include <linux/types.h>

#include "bpfload/loader.h"
#include "bpfload/mapped_array.h"
#include "count_tables.h"
#include "model/names.h"
#include "sources/counters/counter.h"

#include "count.skel.h"

struct event_name {
    const char *text;
    uint8_t class;
};

struct counter_session {
    struct counter_options options;
    struct count_bpf *skeleton;
    VECTOR(struct bpf_link *) exit_links;
    struct mapped_array cpu_states;
    struct missing_list missing;
    struct cpu_mask online; /* when it opened */
    VECTOR(int) software_events;
    VECTOR(int) pmu_events;
    char no_pmu[160];

    struct names *names;
    struct map event_names; /* by a count_key without its owner */
    struct map collected;   /* the count_value of each key at the last collection */
    uint64_t collected_deaths;
    uint64_t syscalls_missed_before;
};

static inline enum count_group group_of(const struct count_key *key)
{
    return key->what >> 24;
}

static inline uint32_t id_of(const struct count_key *key)
{
    return key->what & COUNT_ID_LIMIT;
}

/* counter_names.c. The text is NULL without memory. */
struct event_name counter_name_of(struct counter_session *counter, const struct count_key *key);
const char *counter_row_of(struct counter_session *counter, const struct count_key *key);

/* counter_events.c. The PMU's are opened before the programs load, and handed over after. */
void counter_open_pmu(struct counter_session *counter);
int counter_attach_events(struct counter_session *counter);
/* Stops the software events, and returns how many there were. */
uint64_t counter_end_software_events(const struct counter_session *counter);
void counter_close_events(struct counter_session *counter);

/* counter_losses.c. Syscalls that no program saw, since the load. */
uint64_t counter_missed_syscalls(const struct counter_session *counter);
