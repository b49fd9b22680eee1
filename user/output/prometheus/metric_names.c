#include "output/prometheus/metric_names.h"

#include "base/text.h"

#define COUNTER(id, name, help, ...) [METRIC_##id] = {name, METRIC_COUNTER, help, {__VA_ARGS__}}
#define GAUGE(id, name, help, ...) [METRIC_##id] = {name, METRIC_GAUGE, help, {__VA_ARGS__}}
#define HISTOGRAM(id, name, help, ...) [METRIC_##id] = {name, METRIC_HISTOGRAM, help, {__VA_ARGS__}}
#define WORKLOAD LABEL_CGROUP, "container_id", "pod_uid", "slurm_job"

const struct metric_name metric_names[METRIC_COUNT] = {
    COUNTER(INCIDENTS, "whylat_incidents_total", "Outliers, by the kind of their largest cause.",
            "series", "kind"),
    COUNTER(LOST_TIME, "whylat_lost_seconds_total", "The excess time of outliers, by cause.",
            "series", "kind", "cause", "side"),
    HISTOGRAM(LATENCY, "whylat_latency_seconds",
              "Marked spans, the probe's round trips, or interruptions above the threshold.",
              "series"),
    GAUGE(THRESHOLD, "whylat_threshold_seconds", "The duration above which an outlier begins.",
          "series"),
    HISTOGRAM(INTERRUPTION_TIME, "whylat_interruption_seconds",
              "Every interrupt and preemption of the target, however short.", "kind"),
    COUNTER(INTERRUPTS, "whylat_interrupts_total", "Hardware interrupts, by process name.", "comm",
            "kind", "source"),
    COUNTER(INTERRUPT_TIME, "whylat_interrupt_seconds_total",
            "Time in hardware interrupts and softirqs, by process name.", "comm", "kind"),
    COUNTER(SOFTIRQS, "whylat_softirqs_total", "Softirqs, by process name.", "comm"),
    COUNTER(FAULTS, "whylat_page_faults_total", "Page faults, by process name.", "comm"),
    COUNTER(SWITCHES, "whylat_context_switches_total", "Context switches, by process name.", "comm",
            "kind"),
    COUNTER(SYSCALLS, "whylat_syscalls_total", "System calls, by process name.", "comm"),
    COUNTER(WORKLOAD_INCIDENTS, "whylat_workload_incidents_total",
            "Outliers, by the workload that they hit.", WORKLOAD, "kind"),
    COUNTER(WORKLOAD_LOST_TIME, "whylat_workload_lost_seconds_total",
            "The excess time of outliers, by the workload that they hit.", WORKLOAD, "kind",
            "cause"),
    COUNTER(WORKLOAD_EVENTS, "whylat_workload_events_total",
            "Interrupts, softirqs, faults, switches and syscalls, by workload.", WORKLOAD, "kind"),
    GAUGE(TARGET_UP, "whylat_target_up", "Whether there is something to watch.", NULL),
    COUNTER(PROBE_FAILURES, "whylat_probe_failures_total",
            "Times that the probe lost its peer, or did not reach it.", NULL),
    COUNTER(SPANS, "whylat_spans_total", "Spans that left the kernel.", NULL),
    COUNTER(EVENTS_LOST, "whylat_events_lost_total", "Spans and iterations lost or shed.", NULL),
    COUNTER(LOSSES, "whylat_losses_total", "All that was lost, by reason.", "reason"),
    COUNTER(SPANS_SHED, "whylat_spans_shed_total", "Short spans left in the kernel in a storm.",
            NULL),
    COUNTER(COUNTS_LOST, "whylat_counts_lost_total", "Events missing from the counts by process.",
            NULL),
    COUNTER(LINES_SUPPRESSED, "whylat_lines_suppressed_total", "Incidents that got no line.", NULL),
    COUNTER(LABEL_OVERFLOWS, "whylat_label_overflows_total",
            "Updates that went to (other), for want of a row.", NULL),
    COUNTER(RECORDINGS, "whylat_flight_recordings_total", "Flight recordings saved.", NULL),
    COUNTER(FAILURES, "whylat_failures_total", "Lines, recordings and commands that failed.",
            "kind"),
    GAUGE(LAST_ROUND, "whylat_last_collection_timestamp_seconds", "When it last collected.", NULL),
    GAUGE(BUILD, "whylat_build_info", "The version of whylat.", "version"),
    COUNTER(BPF_TIME, "whylat_bpf_run_seconds_total", "Time spent in whylat's BPF programs.", NULL),
    COUNTER(CPU_TIME, "process_cpu_seconds_total", "The collector's CPU time.", NULL),
    GAUGE(MEMORY, "process_resident_memory_bytes", "The collector's resident memory.", NULL),
    GAUGE(START_TIME, "process_start_time_seconds", "When it started.", NULL),
};

bool metric_label_is_bounded(const char *label)
{
    return text_equal(label, "kind") || text_equal(label, "side") || text_equal(label, "reason");
}
