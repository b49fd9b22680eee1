/*
 * Who takes part in a measurement: a timed loop or program, and each peer that answers it. They
 * are numbered from 0, and every event belongs to one of them.
 */
#pragma once

#include <stdint.h>

#define PARTICIPANT_LOCAL 0U /* its iterations are timed, and reports use its clock */
#define PARTICIPANT_PEER 1U  /* the other end of `run` */
#define MAX_PARTICIPANTS 4096U

/* The numbers are in recordings: only append. */
enum role {
    ROLE_INITIATOR,
    ROLE_RESPONDER, /* a message visits the responders by number, and then returns */
    ROLE_COUNT
};

/* `host` and `clock` are the number of the first participant that has the same one. */
struct participant {
    uint16_t host;
    uint16_t clock;
    uint8_t role;
};

/* What holds for one that was never described: it shares nothing. */
static inline struct participant participant_apart(unsigned id)
{
    return (struct participant){(uint16_t)id, (uint16_t)id, id ? ROLE_RESPONDER : ROLE_INITIATOR};
}

/* The "side" of the JSON, the CSV and the metrics. */
static inline const char *side_name(unsigned participant)
{
    return participant == PARTICIPANT_LOCAL ? "local" : "remote";
}
