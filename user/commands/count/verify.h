/*
 * Reconciles the counter with /proc/interrupts. That file cannot be read at the instant at which
 * counting starts or stops, so it is read on both sides of each: the truth lies in between.
 */
#pragma once

#include "host/interrupt_table.h"
#include "model/facts.h"
#include "sources/counters/counter.h"

enum reading {
    BEFORE_START,
    AFTER_START,
    BEFORE_STOP,
    AFTER_STOP,
    READINGS
};

/* Zeroed means empty. Functions log their failures. */
struct verification {
    struct interrupt_table tables[READINGS];
};

/* Starts or stops the counter, between two readings. */
int verification_switch(struct verification *verification, struct counter_session *counter,
                        bool counting);
/* Sends a check for each row and CPU. */
int verification_send(const struct verification *verification, struct counter_session *counter,
                      const struct feed *feed);
void verification_free(struct verification *verification);
