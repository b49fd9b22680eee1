/* Checks of device interrupts. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "advice/tuning_parts.h"
#include "base/text.h"
#include "model/host_keys.h"

/* Takes the next number of a list like "24,26". False at its end, or at anything else. */
static bool next_line(const char **list, uint32_t *line)
{
    char *rest = NULL;

    if (!*list || !isdigit((unsigned char)**list))
        return false;
    *line = (uint32_t)strtoul(*list, &rest, 10);
    *list = rest + (*rest == ',');
    return true;
}

static bool lists_line(const char *list, uint64_t wanted)
{
    for (uint32_t line = 0; next_line(&list, &line);)
        if (line == wanted)
            return true;
    return false;
}

static bool scan_was_whole(const struct tuning_host *host)
{
    return facts_get_number(host->facts, HOST_IRQS_PARTIAL, 0) == 0;
}

void tuning_irqs(const struct tuning_host *host, struct finding *finding)
{
    const char *list = facts_get(host->facts, HOST_IRQS);
    const char *devices = facts_get(host->facts, HOST_IRQ_DEVICES);
    char lines[sizeof(finding->command)] = "";
    size_t used = 0;
    unsigned count = 0;

    if (text_equal(list, HOST_NONE) && scan_was_whole(host))
        finding_set(finding, FINDING_FINE, "no movable interrupt is routed to cpu %s",
                    cpu_list_of(&host->cpus).text);
    for (uint32_t line = 0; next_line(&list, &line); count++)
        if (used < sizeof(lines))
            used += (size_t)snprintf(lines + used, sizeof(lines) - used, " %" PRIu32, line);
    if (count == 0)
        return;
    const char *remedy = count == 1 ? ": move it" : ": move them";
    devices = devices ? devices : "unnamed";
    finding_set(finding, FINDING_JITTER, "cpu %s takes %u device interrupt%s (%.300s)%s",
                cpu_list_of(&host->cpus).text, count, text_plural(count), devices,
                tuning_has_housekeeping(host) ? remedy : ", and " NO_SPARE_CPU);
    if (tuning_has_housekeeping(host))
        finding_command(finding,
                        "for n in%s; do echo %s | sudo tee /proc/irq/$n/smp_affinity_list; done",
                        lines, cpu_list_of(&host->housekeeping).text);
}

static bool managed_irqs_are_kept_away(const struct tuning_host *host)
{
    struct cpu_mask exposed;

    return tuning_select(host, HOST_MANAGED_IRQ_ISOLATED, false, &exposed) &&
           cpu_mask_count(&exposed) == 0;
}

void tuning_managed_irqs(const struct tuning_host *host, struct finding *finding)
{
    const char *list = facts_get(host->facts, HOST_IRQS_FIXED);
    char problem[1200];

    if (text_equal(list, HOST_NONE)) {
        if (scan_was_whole(host))
            finding_set(finding, FINDING_FINE, "the kernel ties no interrupt to cpu %s",
                        cpu_list_of(&host->cpus).text);
    } else if (list && managed_irqs_are_kept_away(host)) {
        finding_set(finding, FINDING_FINE, "queue interrupts come only for I/O that cpu %s starts",
                    cpu_list_of(&host->cpus).text);
    } else if (list) {
        snprintf(problem, sizeof(problem), "the kernel ties IRQ %.60s%s to cpu %s", list,
                 strlen(list) > 60 ? "..." : "", cpu_list_of(&host->cpus).text);
        tuning_boot_with(host, problem, "isolcpus=managed_irq,domain,", HOST_ISOLATED, finding);
    }
}

bool tuning_irq_can_move(const struct tuning_host *host, uint64_t line)
{
    return !lists_line(facts_get(host->facts, HOST_IRQS_FIXED), line);
}
