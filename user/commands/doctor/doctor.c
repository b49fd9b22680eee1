#include "commands/doctor/doctor.h"

#include <errno.h>

#include "advice/tuning.h"
#include "base/log.h"
#include "host/host_facts.h"
#include "host/small_file.h"
#include "host/topology.h"
#include "model/host_keys.h"

static int keep_fact(void *facts, const struct event *event)
{
    return facts_set(facts, event->fact);
}

int doctor_examine_jitter(const char *root, const struct doctor_options *options,
                          struct checkup *checkup)
{
    const struct host_facts_options wanted = {root, options->cpus, options->pid, .thorough = true};
    const struct feed feed = {{keep_fact, &checkup->facts}, checkup->names};
    struct tuning_host host;
    struct cpu_mask cpus;
    int error = host_facts_send(&wanted, &feed, PARTICIPANT_LOCAL);

    tuning_cpus(&checkup->facts, HOST_CPUS, &cpus);
    tuning_host_init(&host, &checkup->facts, &cpus);
    for (int check = 0; check < TUNING_COUNT && !error; check++) {
        struct finding finding;

        tuning_check(&host, check, &finding);
        error = vector_push(&checkup->jitter,
                            (struct checkup_line){
                                .name = tuning_check_name(check),
                                .text = names_intern(checkup->names, finding.text),
                                .command = names_intern(checkup->names, finding.command),
                                .state = finding.state,
                            });
    }
    return error;
}

/* A CPU outside the caller's cpuset can be examined all the same. */
static int settle_cpus(struct doctor_options *options, struct checkup *checkup)
{
    struct topology topology;
    char name[32];
    int error = topology_read(NULL, &topology);

    if (error)
        return error;
    if (options->pid && small_file_text(name, sizeof(name), "/proc/%d/comm", options->pid))
        return log_failure(-ESRCH, "there is no process %d, or /proc hides it from this user",
                           options->pid);
    checkup->cpus_chosen = !options->pid && cpu_mask_count(&options->cpus) == 0;
    if (checkup->cpus_chosen)
        cpu_mask_add(&options->cpus, topology_choose_measured(&topology, NULL, TOPOLOGY_ANY));
    topology.reachable = topology.online;
    return topology_check(&topology, &options->cpus, "--cpu");
}

int doctor_examine(const struct doctor_options *options, struct checkup *checkup)
{
    struct doctor_options settled = *options;

    *checkup = (struct checkup){.names = names_new(NAMES_DEFAULT_LIMIT)};
    int error = settle_cpus(&settled, checkup);
    if (error)
        return error;
    if (!checkup->names || doctor_examine_jitter("", &settled, checkup) ||
        doctor_examine_ports("", checkup) || doctor_examine_tracing(checkup))
        return log_failure(-ENOMEM, "out of memory");
    return 0;
}
