#include "model/task_counts.h"

#include <errno.h>
#include <stddef.h>

#include "base/macros.h"

struct place_key {
    uint64_t process_id;
    uint64_t thread_id;
};

const char *const census_order_names[] = {"interrupts", "softirqs", "syscalls", "faults",
                                          "switches",   "cpu",      NULL};

/* The index of a process or thread, which is `next` for a new one. Negative without memory. */
static long place_of(struct census *census, struct place_key key, size_t next)
{
    if (!census->places.key_size)
        census->places = MAP_OF(struct place_key, size_t);
    size_t *ordinal = map_insert(&census->places, &key);
    if (!ordinal)
        return -ENOMEM;
    if (!*ordinal)
        *ordinal = next + 1;
    return (long)*ordinal - 1;
}

static struct census_process *process_of(struct census *census, const struct census_task *task)
{
    size_t count = census->processes.count;

    if (vector_reserve(&census->processes, count + 1))
        return NULL;
    long place = place_of(census, (struct place_key){task->process_id, 0}, count);
    if (place < 0)
        return NULL;
    struct census_process *process = &census->processes.items[place];
    if ((size_t)place == count) {
        *process = (struct census_process){0};
        census->processes.count++;
    }
    if (task->comm_rank >= process->task.comm_rank) {
        process->task = *task;
        process->task.thread_id = 0;
    }
    return process;
}

static int add_to_thread(struct census *census, struct census_process *process,
                         const struct census_task *task, const struct tally_entry *entry)
{
    size_t count = process->threads.count;

    if (vector_reserve(&process->threads, count + 1))
        return -ENOMEM;
    long place = place_of(census, (struct place_key){task->process_id, task->thread_id}, count);
    if (place < 0)
        return -ENOMEM;
    struct census_thread *thread = &process->threads.items[place];
    if ((size_t)place == count) {
        *thread = (struct census_thread){0};
        process->threads.count++;
    }
    thread->task = *task;
    return tally_add(&thread->tally, entry);
}

int census_add(struct census *census, const struct census_task *task,
               const struct tally_entry *entry)
{
    struct census_process *process = process_of(census, task);

    if (!process || tally_add(&process->tally, entry) || tally_add(&census->total, entry))
        return -ENOMEM;
    return task->thread_id ? add_to_thread(census, process, task, entry) : 0;
}

static uint64_t weight_of(const struct tally *tally, enum census_order order)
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

static int compare_tasks(const struct census_task *a, const struct census_task *b)
{
    if (a->pid != b->pid)
        return COMPARE(a->pid, b->pid);
    if (a->process_id != b->process_id)
        return COMPARE(a->process_id, b->process_id);
    return COMPARE(a->thread_id, b->thread_id);
}

static int compare_threads(const void *left, const void *right, void *order)
{
    const struct census_thread *a = left;
    const struct census_thread *b = right;
    enum census_order by = *(enum census_order *)order;
    int by_weight = COMPARE(weight_of(&b->tally, by), weight_of(&a->tally, by));

    return by_weight ? by_weight : compare_tasks(&a->task, &b->task);
}

static int compare_processes(const void *left, const void *right, void *order)
{
    const struct census_process *a = left;
    const struct census_process *b = right;

    return compare_threads(&(struct census_thread){a->task, a->tally},
                           &(struct census_thread){b->task, b->tally}, order);
}

void census_sort(struct census *census, enum census_order order)
{
    map_free(&census->places);
    tally_sort(&census->total);
    vector_for_each (process, &census->processes) {
        tally_sort(&process->tally);
        vector_for_each (thread, &process->threads)
            tally_sort(&thread->tally);
        if (process->threads.count)
            qsort_r(process->threads.items, process->threads.count, sizeof(struct census_thread),
                    compare_threads, &order);
    }
    if (census->processes.count)
        qsort_r(census->processes.items, census->processes.count, sizeof(struct census_process),
                compare_processes, &order);
}

void census_free(struct census *census)
{
    vector_for_each (process, &census->processes) {
        vector_for_each (thread, &process->threads)
            tally_free(&thread->tally);
        vector_free(&process->threads);
        tally_free(&process->tally);
    }
    vector_free(&census->processes);
    tally_free(&census->total);
    map_free(&census->places);
}
