/* What the readers behind host_facts_send share. */
#pragma once

#include "host/host_facts.h"
#include "host/topology.h"

struct fact_probe {
    const struct feed *feed;
    unsigned participant;
    const char *root; /* "" for this host */
    struct topology topology;
    struct cpu_mask cpus;
    bool thorough;
    int error; /* the first of the sink; nothing is sent after it */
};

/* Empty text sends nothing. */
void fact_probe_text(struct fact_probe *probe, const char *key, const char *text);
void fact_probe_number(struct fact_probe *probe, const char *key, int64_t number);
void fact_probe_cpus(struct fact_probe *probe, const char *key, const struct cpu_mask *cpus);
/* `path` is below the root. */
bool fact_probe_exists(const struct fact_probe *probe, const char *path);

void cpu_facts_send(struct fact_probe *probe);
void irq_facts_send(struct fact_probe *probe);
/* Also fills an empty probe->cpus with the affinity of the process. */
void process_facts_send(struct fact_probe *probe, pid_t pid);
