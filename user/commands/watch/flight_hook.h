/* The user's command after a flight recording. No shell sees it, nor any outside text. */
#pragma once

#include <stdatomic.h>

#include "model/report.h"

#define FLIGHT_VARIABLES 9

/* Why a recording is made, as "NAME=value". Zeroed means none. */
struct flight_reason {
    char variables[FLIGHT_VARIABLES][320];
    int count;
};

void flight_reason_signal(struct flight_reason *reason);
void flight_reason_incident(struct flight_reason *reason, const char *series,
                            const struct outlier *outlier);

/* Fails, and logs why, unless `program` names something that can be run. */
int flight_hook_check(const char *program);
/*
 * Runs it, and waits. Its process group is killed after a minute, or a few seconds after `hurry`
 * is set. `recording` is "" if none was saved. Logs a failure.
 */
int flight_hook_run(char *const *argv, const struct flight_reason *reason, const char *recording,
                    const atomic_bool *hurry);
