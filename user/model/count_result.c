/*
 * The counts are a run of rows: "count.whole" or "count.interval", then for each process or
 * thread a "count.task" and its entries, eight to a row, in tables named "count." and their class.
 */
#include "model/count_result.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

#define TABLE_PREFIX "count."
#define NUMBERS_PER_ENTRY 3

_Static_assert(ROW_TEXTS *NUMBERS_PER_ENTRY <= ROW_NUMBERS, "a row holds one entry per text");

enum check_verdict interrupt_check_verdict(const struct interrupt_check *check)
{
    if (check->why_untraceable)
        return CHECK_UNTRACEABLE;
    return check->traced >= check->low && check->traced <= check->high ? CHECK_AGREES
                                                                       : CHECK_DIFFERS;
}

static int send_row(const struct feed *feed, const char *table, struct row *row)
{
    row->table = names_format(feed->names, TABLE_PREFIX "%s", table);
    return sink_send(&feed->sink, &(struct event){.type = EVENT_ROW, .row = row});
}

int count_send_view(const struct feed *feed, const struct count_view *view)
{
    return send_row(feed, "view",
                    &(struct row){.numbers = {view->limit, view->order, view->timed,
                                              view->per_process, view->without_syscalls}});
}

int count_send_calibration(const struct feed *feed, const struct calibration *calibration)
{
    const struct overcount_trial *check = &calibration->check;
    struct row row = {.numbers = {calibration->measured, calibration->overcount.per_interrupt,
                                  calibration->overcount.per_fault, check->expected, check->counted,
                                  check->interrupts, check->faults}};

    return send_row(feed, "calibration", &row);
}

int count_send_check(const struct feed *feed, const struct interrupt_check *check)
{
    struct row row = {.texts = {check->row, check->description, check->why_untraceable},
                      .numbers = {check->cpu + 1, check->traced, check->low, check->high}};

    return send_row(feed, "check", &row);
}

static int send_class(const struct feed *feed, const struct tally *tally, enum tally_class class)
{
    struct row row = {0};
    size_t used = 0;

    vector_for_each (entry, &tally->entries) {
        if (entry->class != class)
            continue;
        row.texts[used] = entry->name;
        row.numbers[used * NUMBERS_PER_ENTRY] = entry->count;
        row.numbers[used * NUMBERS_PER_ENTRY + 1] = entry->user;
        row.numbers[used * NUMBERS_PER_ENTRY + 2] = entry->ns;
        if (++used < ROW_TEXTS)
            continue;
        int error = send_row(feed, tally_class_name(class), &row);
        if (error)
            return error;
        row = (struct row){0};
        used = 0;
    }
    return used ? send_row(feed, tally_class_name(class), &row) : 0;
}

static int send_task(const struct feed *feed, const struct process_counts *process,
                     const struct counted_task *task, const struct tally *tally)
{
    struct row row = {.texts = {process->task.comm, task->thread_comm},
                      .numbers = {task->process_id, task->thread_id, process->task.pid, task->tid}};
    int error = send_row(feed, "task", &row);

    for (int class = 0; class < TALLY_CLASS_COUNT && !error; class ++)
        error = send_class(feed, tally, class);
    return error;
}

int count_send_task_counts(const struct feed *feed, const struct task_counts *task_counts,
                           bool is_interval)
{
    int error = send_row(feed, is_interval ? "interval" : "whole",
                         &(struct row){.numbers = {task_counts->start_ns, task_counts->end_ns}});

    vector_for_each (process, &task_counts->processes) {
        if (!error && !process->threads.count)
            error = send_task(feed, process, &process->task, &process->tally);
        vector_for_each (thread, &process->threads)
            if (!error)
                error = send_task(feed, process, &thread->task, &thread->tally);
    }
    return error;
}

struct reader {
    struct count_result *result;
    struct task_counts *task_counts;
    struct counted_task task;
};

static int read_entries(struct reader *reader, const struct row *row, enum tally_class class)
{
    for (size_t i = 0; i < ROW_TEXTS && row->texts[i]; i++) {
        const uint64_t *numbers = &row->numbers[i * NUMBERS_PER_ENTRY];
        struct tally_entry entry = {row->texts[i], numbers[0], MIN(numbers[1], numbers[0]),
                                    numbers[2], class};

        if (task_counts_add(reader->task_counts, &reader->task, &entry))
            return -ENOMEM;
    }
    return 0;
}

static int read_task_counts(struct reader *reader, const struct row *row, bool is_interval)
{
    struct count_result *result = reader->result;

    if (is_interval && vector_push(&result->intervals, (struct task_counts){0}))
        return -ENOMEM;
    result->has_counts |= !is_interval;
    reader->task_counts =
        is_interval ? &result->intervals.items[result->intervals.count - 1] : &result->whole;
    reader->task_counts->start_ns = row->numbers[0];
    reader->task_counts->end_ns = MAX(row->numbers[0], row->numbers[1]);
    return 0;
}

static struct calibration read_calibration(const uint64_t *numbers)
{
    const uint64_t largest = INT64_MAX / 4;

    return (struct calibration){
        .measured = numbers[0],
        .overcount = {CLAMP((int64_t)numbers[1], -OVERCOUNT_LIMIT, OVERCOUNT_LIMIT),
                      CLAMP((int64_t)numbers[2], -OVERCOUNT_LIMIT, OVERCOUNT_LIMIT)},
        .check = {(int64_t)MIN(numbers[3], largest), (int64_t)MIN(numbers[4], largest),
                  (int64_t)MIN(numbers[5], UINT32_MAX), (int64_t)MIN(numbers[6], UINT32_MAX)},
    };
}

static int read_row(struct reader *reader, const char *table, const struct row *row)
{
    struct count_result *result = reader->result;
    const uint64_t *numbers = row->numbers;

    for (int class = 0; class < TALLY_CLASS_COUNT; class ++)
        if (text_equal(table, tally_class_name(class)))
            return read_entries(reader, row, class);
    if (text_equal(table, "whole") || text_equal(table, "interval"))
        return read_task_counts(reader, row, text_equal(table, "interval"));
    if (text_equal(table, "check")) {
        result->verified = true;
        return vector_push(&result->checks,
                           (struct interrupt_check){row->texts[0], row->texts[1], row->texts[2],
                                                    numbers[1], numbers[2], numbers[3],
                                                    (int)(numbers[0] & INT32_MAX) - 1});
    }
    if (text_equal(table, "task"))
        reader->task = (struct counted_task){.process_id = numbers[0],
                                             .thread_id = numbers[1],
                                             .comm = row->texts[0],
                                             .thread_comm = row->texts[1],
                                             .pid = (uint32_t)numbers[2],
                                             .tid = (uint32_t)numbers[3]};
    else if (text_equal(table, "view"))
        result->view = (struct count_view){numbers[0], numbers[1] % COUNT_ORDER_COUNT, numbers[2],
                                           numbers[3], numbers[4]};
    else if (text_equal(table, "calibration"))
        result->calibration = read_calibration(numbers);
    return 0;
}

int count_result_read(const struct report *report, struct count_result *result)
{
    const struct facts *facts = report_facts(report, PARTICIPANT_LOCAL);
    struct reader reader = {.result = result, .task_counts = &result->whole};

    *result = (struct count_result){
        .headline = facts_get(facts, FACT_HEADLINE),
        .inexact = facts_get(facts, FACT_COUNT_INEXACT),
        .no_pmu = facts_get(facts, FACT_COUNT_NO_PMU),
        .unseen = facts_get(facts, FACT_COUNT_UNSEEN),
    };
    vector_for_each (row, &report->rows)
        if (text_starts_with(row->table, TABLE_PREFIX) &&
            read_row(&reader, row->table + strlen(TABLE_PREFIX), row))
            return -ENOMEM;
    if (!result->inexact && losses_total(&report->losses))
        result->inexact = "events were lost";
    if (!result->inexact && !facts_get(facts, FACT_COUNT_COMPLETE))
        result->inexact = "the recording ends early";
    task_counts_sort(&result->whole, result->view.order);
    vector_for_each (interval, &result->intervals)
        task_counts_sort(interval, result->view.order);
    return 0;
}

void count_result_free(struct count_result *result)
{
    task_counts_free(&result->whole);
    vector_for_each (interval, &result->intervals)
        task_counts_free(interval);
    vector_free(&result->intervals);
    vector_free(&result->checks);
}
