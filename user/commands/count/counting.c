#include "commands/count/counting.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "commands/count/facts.h"
#include "commands/count/overcount_trials.h"
#include "commands/count/screen.h"
#include "commands/count/verify.h"
#include "host/stop_signal.h"
#include "measure/stopping.h"
#include "output/count_formats.h"

/* How often it looks, without a syscall, whether the tables need room. */
#define LOOK_PERIOD_NS (50 * NS_PER_MS)

struct counting {
    const struct counting_options *options;
    struct outputs *outputs;
    const struct feed *feed;
    struct counter_session *counter;
    struct child *child;
    struct verification verification;
    struct count_screen screen;
    struct count_result result; /* the settings, and the whole count so far */
    struct task_counts interval;
    uint64_t interval_ns;
};

static int add_gain(void *context, const struct counted_task *raw, const struct tally_entry *gain)
{
    struct counting *counting = context;
    struct names *names = counting->feed->names;
    struct counted_task task = *raw;
    struct tally_entry entry = *gain;

    entry.name = names_intern(names, gain->name);
    task.comm = names_intern(names, raw->comm);
    task.thread_comm = names_intern(names, raw->thread_comm);
    if (!counting->options->per_thread)
        task = (struct counted_task){.process_id = raw->process_id,
                                     .comm_rank = raw->comm_rank,
                                     .comm = task.comm,
                                     .pid = raw->pid};
    int error = task_counts_add(&counting->result.whole, &task, &entry);
    return !error && counting->interval_ns ? task_counts_add(&counting->interval, &task, &entry)
                                           : error;
}

static bool writes_files(const struct outputs_options *options)
{
    for (int format = 0; format < OUTPUT_FORMAT_COUNT; format++)
        if (options->paths[format])
            return true;
    return false;
}

static int end_interval(struct counting *counting, uint64_t now_ns)
{
    struct task_counts *interval = &counting->interval;
    int error = 0;

    interval->end_ns = now_ns;
    if (counting->screen.is_open) {
        count_screen_draw(&counting->screen, &counting->result, interval);
    } else if (counting->options->interval_ns) {
        task_counts_sort(interval, counting->result.view.order);
        count_text_interval(stderr, &counting->result, interval);
        /* Intervals that are sent stay in memory to the end. */
        if (writes_files(&counting->options->outputs))
            error = count_send_task_counts(counting->feed, interval, true);
    }
    task_counts_free(interval);
    interval->start_ns = now_ns;
    return error;
}

/* Returns whether the measurement is over. */
static bool wait_for_end(struct counting *counting, const struct stopping *stopping,
                         uint64_t until_ns)
{
    if (counting->screen.is_open)
        return count_screen_wait(&counting->screen, SATURATING_SUB(until_ns, clock_now_ns()));
    return stopping_wait(stopping, until_ns);
}

static int follow(struct counting *counting)
{
    uint64_t start_ns = counting->result.whole.start_ns;
    uint64_t period_ns = counting->interval_ns;
    uint64_t duration_ns = counting->options->duration_ns;
    const struct stopping stopping = {counting->child,
                                      duration_ns ? start_ns + duration_ns : UINT64_MAX};
    uint64_t due_ns = period_ns ? start_ns + period_ns : UINT64_MAX;
    int error = 0;

    while (!error && !stop_signal_received()) {
        uint64_t now_ns = clock_now_ns();

        if (now_ns >= stopping.end_ns)
            break;
        if (now_ns >= due_ns || counter_is_crowded(counting->counter))
            error = counter_collect(counting->counter, add_gain, counting);
        if (!error && period_ns && now_ns >= due_ns) {
            error = end_interval(counting, now_ns);
            due_ns += ((now_ns - due_ns) / period_ns + 1) * period_ns;
        }
        if (wait_for_end(counting, &stopping,
                         MIN(MIN(due_ns, stopping.end_ns), now_ns + LOOK_PERIOD_NS)))
            break;
    }
    return error;
}

static int switch_counting(struct counting *counting, bool on)
{
    const struct counting_options *options = counting->options;
    /* A command settles its own meters at its exec and its exit, and no other CPU is disturbed. */
    bool settles_itself = options->counter.scope == COUNTER_FAMILY && options->child.argv &&
                          (on || child_wait(counting->child, 0));

    if (options->counter.per_cpu)
        return verification_switch(&counting->verification, counting->counter, on);
    if (!settles_itself)
        return counter_switch(counting->counter, on);
    counter_set_counting(counting->counter, on);
    return 0;
}

static int start(struct counting *counting)
{
    const struct counting_options *options = counting->options;
    int error = counter_open(&options->counter, &counting->counter);

    if (!error && options->child.pid)
        error = counter_add_process(counting->counter, child_pid(counting->child));
    if (error)
        return error;
    if (options->child.argv && options->counter.scope == COUNTER_FAMILY)
        counter_add_at_exec(counting->counter, child_pid(counting->child));
    if (options->child.argv && !options->duration_ns)
        error = feed_fact(counting->feed, PARTICIPANT_LOCAL, FACT_COUNT_COMMAND, "yes");
    if (error)
        return error;
    counting->result.no_pmu = counter_no_pmu(counting->counter);
    counting->result.headline = count_headline(options, counting->feed->names);
    error = switch_counting(counting, true);
    counting->interval.start_ns = counting->result.whole.start_ns = clock_now_ns();
    if (error || options->child.argv)
        return error ? error : child_release(counting->child);
    if (!counting->child && !options->interval_ns && count_screen_is_possible())
        count_screen_open(&counting->screen, options->view.order);
    if (counting->screen.is_open)
        counting->interval_ns = NS_PER_SECOND;
    else if (!options->duration_ns)
        log_info("counting; Ctrl-C for the report");
    return 0;
}

static int measure(struct counting *counting)
{
    struct task_counts *whole = &counting->result.whole;
    int error = start(counting);

    if (!error)
        error = follow(counting);
    count_screen_close(&counting->screen);
    whole->end_ns = clock_now_ns();
    if (!error)
        error = switch_counting(counting, false);
    if (!error)
        error = counter_collect(counting->counter, add_gain, counting);
    if (!error)
        error = end_interval(counting, whole->end_ns);
    if (!error)
        error = count_send_task_counts(counting->feed, whole, false);
    if (!error && counting->options->counter.per_cpu)
        error = verification_send(&counting->verification, counting->counter, counting->feed);
    return error ? error : count_send_facts(counting->feed, &counting->result, counting->counter);
}

static int send_settings(struct counting *counting)
{
    const struct counting_options *options = counting->options;
    int error = options->calibrate ? calibration_measure(&counting->result.calibration) : 0;

    if (error == -ENODEV && counting_has_target(options))
        error = 0;
    if (!error)
        error = count_send_view(counting->feed, &options->view);
    return error ? error : count_send_calibration(counting->feed, &counting->result.calibration);
}

static int report(struct counting *counting)
{
    int error = feed_fact(counting->feed, PARTICIPANT_LOCAL, FACT_COUNT_COMPLETE, "yes");

    if (!error)
        error = outputs_finish(counting->outputs);
    /* The intervals have been shown as they came. A file that failed does not cost the text. */
    if (outputs_report(counting->outputs)->rows.count)
        count_text_summary(stderr, outputs_report(counting->outputs));
    return error;
}

int counting_run(const struct counting_options *options, int *status)
{
    struct counting counting = {
        .options = options,
        .result = {.view = options->view, .calibration.overcount = options->overcount},
        .interval_ns = options->interval_ns,
    };

    stop_signal_install();
    int error = counting_has_process(options) ? child_open(&options->child, &counting.child) : 0;
    if (!error)
        error = outputs_open(&options->outputs, &counting.outputs);
    if (!error) {
        counting.feed = outputs_feed(counting.outputs);
        error = send_settings(&counting);
    }
    if (!error && counting_has_target(options))
        error = measure(&counting);
    counter_close(counting.counter);
    error = stopping_end_command(counting.child, error ? NULL : counting.feed) ?: error;
    if (!error)
        error = report(&counting);
    *status = counting.child ? child_exit_status(counting.child) : 0;
    child_free(counting.child);
    task_counts_free(&counting.interval);
    count_result_free(&counting.result);
    verification_free(&counting.verification);
    outputs_free(counting.outputs);
    return error;
}
