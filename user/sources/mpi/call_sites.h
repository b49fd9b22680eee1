/* The places at which a node's ranks call MPI, and all their calls there. */
#pragma once

#include "base/map.h"
#include "model/facts.h"
#include "sources/mpi/node.h"
#include "symbols/symbolizer.h"

/* It holds no padding. */
struct call_site {
    struct place place;
    uint16_t call;
    uint16_t awaited_call;
    uint16_t size_class;
    uint16_t is_timed;
    uint64_t member_count;
};

struct call_sites {
    struct symbolizer *symbolizer;
    struct map numbers;
    VECTOR(struct call_site) list;
};

int call_sites_open(struct call_sites *sites);
void call_sites_close(struct call_sites *sites);
/* Numbers the sites that are new in a rank. It is cheap: no file is read before they are sent. */
int call_sites_follow(struct call_sites *sites, struct node_rank *rank);
/* The node's number for a rank's site. Any number is safe. */
uint32_t call_sites_number(const struct node_rank *rank, uint32_t own_number);
/* JOB_SITES and JOB_TIMES. */
int call_sites_send(struct call_sites *sites, const struct node *node, const struct feed *feed);
