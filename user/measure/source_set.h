/* The sources that one measurement has open, and the series table that they share. */
#pragma once

#include "sources/source.h"

#define MAX_SOURCES 8

/* Zeroed means closed. It must stay where it was opened. */
struct source_set {
    struct open_source {
        const struct source_ops *ops;
        void *state;
    } list[MAX_SOURCES];
    size_t count;
    struct source_context context;
    bool has_withdrawn;
    struct feed admitting; /* for the kernel's events: passes on what every source admits */
};

/* Opens each of `table` that the context's requests want. Call source_set_close even on failure. */
int source_set_open(struct source_set *set, const struct source_ops *const *table,
                    const struct source_context *context,
                    const struct series_table_options *series);
void source_set_close(struct source_set *set);

/* Whether all of them have this source_flag. */
bool source_set_all_have(const struct source_set *set, unsigned flag);
/* "marks, interruptions". Once one is timing, those that still look are left out. */
const char *source_set_names(const struct source_set *set);
void source_set_variables(const struct source_set *set, char *variables[CHILD_VARIABLES]);
int source_set_add_process(const struct source_set *set, pid_t pid);
int source_set_start(const struct source_set *set);

/* A round: this, the kernel's events to `admitting` and its calls to the next, and the last two. */
int source_set_read(struct source_set *set, bool is_last, struct tid_list *open_tids);
int source_set_take_call(void *context, const struct wait_call *call);
int source_set_conclude(const struct source_set *set, bool is_last, struct tid_list *open_tids);
int source_set_sync(const struct source_set *set);
unsigned source_set_fill_percent(const struct source_set *set);

/* What the first is still looking for, unless one of them is timing. */
const char *source_set_awaited(const struct source_set *set);
/* If nothing has been timed, logs why and returns -ENODATA. */
int source_set_check_silence(const struct source_set *set, const char *target);
