#include "model/task_counts.h"

#include <errno.h>
#include <stddef.h>

#include "base/macros.h"

struct place_key {
    uint64_t process_id;
    uint64_t thread_id;
};

const char *const count_order_names[] = {"interrupts", "softirqs", "syscalls", "faults",
                                         "switches",   "cpu",      NULL};

/* The index of a process or thread, which is `next` for a new one. Negative without memory. */
static long place_of(struct task_counts *task_counts, struct place_key key, size_t next)
{
    if (!task_counts->places.key_size)
        task_counts->places = MAP_OF(struct place_key, size_t);
    size_t *ordinal = map_insert(&task_counts->places, &key);
    if (!ordinal)
        return -ENOMEM;
    if (!*ordinal)
        *ordinal = next + 1;
    return (long)*ordinal - 1;
}

static struct process_counts *process_of(struct task_counts *task_counts,
                                         const struct counted_task *task)
{
    size_t count = task_counts->processes.count;

    if (vector_reserve(&task_counts->processes, count + 1))
        return NULL;
    long place = place_of(task_counts, (struct place_key){task->process_id, 0}, count);
    if (place < 0)
        return NULL;
    struct process_counts *process = &task_counts->processes.items[place];
    if ((size_t)place == count) {
        *process = (struct process_counts){0};
        task_counts->processes.count++;
    }
    if (task->comm_rank >= process->task.comm_rank) {
        process->task = *task;
        process->task.thread_id = 0;
    }
    return process;
}

static int add_to_thread(struct task_counts *task_counts, struct process_counts *process,
                         const struct counted_task *task, const struct tally_entry *entry)
{
    size_t count = process->threads.count;

    if (vector_reserve(&process->threads, count + 1))
        return -ENOMEM;
    long place =
        place_of(task_counts, (struct place_key){task->process_id, task->thread_id}, count);
    if (place < 0)
        return -ENOMEM;
    struct thread_counts *thread = &process->threads.items[place];
    if ((size_t)place == count) {
        *thread = (struct thread_counts){0};
        process->threads.count++;
    }
    thread->task = *task;
    return tally_add(&thread->tally, entry);
}

int task_counts_add(struct task_counts *task_counts, const struct counted_task *task,
                    const struct tally_entry *entry)
{
    struct process_counts *process = process_of(task_counts, task);

    if (!process || tally_add(&process->tally, entry) || tally_add(&task_counts->total, entry))
        return -ENOMEM;
    return task->thread_id ? add_to_thread(task_counts, process, task, entry) : 0;
}

static uint64_t weight_of(const struct tally *tally, enum count_order order)
{
    static const unsigned classes[] = {
        [BY_INTERRUPTS] = TALLY_INTERRUPTS,        [BY_SOFTIRQS] = TALLY_ONLY(TALLY_SOFTIRQ),
        [BY_SYSCALLS] = TALLY_ONLY(TALLY_SYSCALL), [BY_FAULTS] = TALLY_ONLY(TALLY_FAULT),
        [BY_SWITCHES] = TALLY_ONLY(TALLY_SWITCH),
    };

    if (order >= BY_CPU)
        return tally_count_of(tally, TALLY_METER, TALLY_CPU_NS);
    return tally_sum(tally, classes[order]).count;
}

static int compare_tasks(const struct counted_task *a, const struct counted_task *b)
{
    if (a->pid != b->pid)
        return COMPARE(a->pid, b->pid);
    if (a->process_id != b->process_id)
        return COMPARE(a->process_id, b->process_id);
    return COMPARE(a->thread_id, b->thread_id);
}

static int compare_threads(const void *left, const void *right, void *order)
{
    const struct thread_counts *a = left;
    const struct thread_counts *b = right;
    enum count_order by = *(enum count_order *)order;
    int by_weight = COMPARE(weight_of(&b->tally, by), weight_of(&a->tally, by));

    return by_weight ? by_weight : compare_tasks(&a->task, &b->task);
}

static int compare_processes(const void *left, const void *right, void *order)
{
    const struct process_counts *a = left;
    const struct process_counts *b = right;

    return compare_threads(&(struct thread_counts){a->task, a->tally},
                           &(struct thread_counts){b->task, b->tally}, order);
}

void task_counts_sort(struct task_counts *task_counts, enum count_order order)
{
    map_free(&task_counts->places);
    tally_sort(&task_counts->total);
    vector_for_each (process, &task_counts->processes) {
        tally_sort(&process->tally);
        vector_for_each (thread, &process->threads)
            tally_sort(&thread->tally);
        if (process->threads.count)
            qsort_r(process->threads.items, process->threads.count, sizeof(struct thread_counts),
                    compare_threads, &order);
    }
    if (task_counts->processes.count)
        qsort_r(task_counts->processes.items, task_counts->processes.count,
                sizeof(struct process_counts), compare_processes, &order);
}

void task_counts_free(struct task_counts *task_counts)
{
    vector_for_each (process, &task_counts->processes) {
        vector_for_each (thread, &process->threads)
            tally_free(&thread->tally);
        vector_free(&process->threads);
        tally_free(&process->tally);
    }
    vector_free(&task_counts->processes);
    tally_free(&task_counts->total);
    map_free(&task_counts->places);
}
