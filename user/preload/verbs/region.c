/* Other names keep this region apart from that of the program's own marks. */
#define WHYLAT_REGION_NAME "whylat-verbs"
#define WHYLAT_INVITATION_VARIABLE VERBS_VARIABLE

#include "preload/verbs/region.h"

#include <errno.h>

#include "whylat/mark_region.h"

unsigned region_generation = 1;
__thread uint32_t region_tid;
__thread struct region_clock region_clock;

static struct fine_clock first_clock; /* each thread starts from a copy */
static struct verbs_journal *journal;
static bool has_tried;
static int saved_errno;

static void start_afresh(void)
{
    int error = errno;

    if (whylat_process_v2.control)
        whylat_process_v2.inherited = whylat_process_v2.control->invitation;
    whylat_close_region();
    whylat_process_v2.control = NULL;
    whylat_process_v2.chunk = NULL;
    pthread_mutex_init(&whylat_lock_v2, NULL);
    journal = NULL;
    has_tried = false;
    region_tid = 0;
    region_generation++;
    errno = error;
}

static void open_region(void)
{
    struct whylat_process *process = &whylat_process_v2;

    fine_clock_start(&first_clock);
    process->follows_forks = process->follows_forks || !pthread_atfork(NULL, NULL, start_afresh);
    process->control = process->follows_forks ? whylat_open_region() : NULL;
    if (process->control && process->control->session)
        RELEASE(journal, region_add(VERBS_BLOCK_JOURNAL, sizeof(*journal)).memory);
    else
        whylat_close_region();
    RELEASE(has_tried, true);
}

bool region_enter(void)
{
    int error = errno;

    pthread_mutex_lock(&whylat_lock_v2);
    saved_errno = error;
    if (!has_tried)
        open_region();
    own_tid();
    return journal;
}

void region_leave(void)
{
    int error = saved_errno;

    if (journal)
        whylat_publish_blocks();
    pthread_mutex_unlock(&whylat_lock_v2);
    errno = error;
}

struct block region_add(uint32_t type, size_t size)
{
    void *memory = whylat_new_block(type, (uint32_t)size);

    return (struct block){memory, (uint32_t)(whylat_process_v2.used - size)};
}

struct verbs_journal *region_journal(void)
{
    return journal;
}

uint64_t region_threshold_ns(void)
{
    return whylat_process_v2.control->invitation.threshold_ns;
}

uint32_t region_learn_tid(void)
{
    if (ACQUIRE(has_tried))
        region_clock.fine = first_clock;
    return region_tid = (uint32_t)whylat_syscall(SYS_gettid);
}

void region_count_untimed(uint64_t count)
{
    /* A child that posts to its parent's queue pair has no region yet. */
    if (!ACQUIRE(has_tried)) {
        region_enter();
        region_leave();
    }
    if (journal)
        ADD(journal->untimed, count);
}

bool region_write(const struct verbs_record *record, bool is_urgent)
{
    uint64_t head = 0;

    do {
        uint64_t tail = ACQUIRE(journal->tail);

        head = LOAD(journal->head);
        if (head - tail >= (is_urgent ? VERBS_RECORDS : VERBS_RECORDS / 2))
            return false;
    } while (!SWAP_IF(journal->head, head, head + 1));
    struct verbs_slot *slot = &journal->slots[head % VERBS_RECORDS];

    slot->record = *record;
    RELEASE(slot->ticket, head + 1);
    return true;
}
