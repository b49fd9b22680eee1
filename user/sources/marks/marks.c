#include "sources/marks/marks.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "host/process_ids.h"
#include "sources/marks/mark_reader.h"
#include "sources/marks/mark_socket.h"

#define DEFAULT_SEARCH_PERIOD_NS (250 * NS_PER_MS)
#define DEFAULT_MAX_TRACKS 32768
#define UPKEEP_PERIOD_NS (100 * NS_PER_MS)
/* The time between searches, as a multiple of the CPU time that one takes. */
#define SEARCH_REST_TARGETS 100
#define SEARCH_REST_HOST 1000
#define MAX_REGIONS 4096
#define MAX_REFUSALS 64
#define LAST_BATCHES 32

struct region {
    struct mark_reader *reader;
    uint64_t inode;
    int pidfd; /* -1 if the process had ended already */
};

struct marks {
    struct marks_options options;
    struct mark_session session;
    struct mark_socket inbox;
    struct mark_search search;
    VECTOR(struct region) regions;
    struct map refused; /* inodes that have had their warning */
    uint64_t next_search_ns;
    uint64_t next_upkeep_ns;
    unsigned fill_percent;
    size_t found;
    char variable[96];
};

static void warn_once(struct marks *marks, uint64_t inode, pid_t pid, int error)
{
    if (error == -EAGAIN || error == -EALREADY || map_find(&marks->refused, &inode) ||
        marks->refused.count >= MAX_REFUSALS || !map_insert(&marks->refused, &inode))
        return;
    if (error == -EBUSY)
        log_warning("another whylat is reading the marks of process %d; they count here once it "
                    "has ended",
                    pid);
    else if (error == -EPROTONOSUPPORT)
        log_warning("process %d was built with a newer whylat/mark.h; update whylat", pid);
    else
        log_warning("cannot read the marks of process %d: %s", pid,
                    error == -EBADMSG ? "their memory is damaged" : strerror(-error));
}

/* Other processes can hold a region's descriptor too, such as a child just after a fork. */
static bool is_wanted(struct marks *marks, const struct mark_reader *reader, pid_t pid)
{
    struct process_ids ids;

    if (!process_ids_read(pid, &ids) && (uint32_t)ids.inner != mark_reader_inner_pid(reader))
        return false;
    return !marks->options.on_process || marks->options.on_process(marks->options.context, pid);
}

static int add_region(void *context, pid_t pid, int file)
{
    struct marks *marks = context;
    struct stat status;

    if (fstat(file, &status))
        return 0;
    struct region region = {.inode = status.st_ino};
    vector_for_each (known, &marks->regions) {
        if (known->inode == region.inode)
            return 0;
    }
    int error = marks->regions.count < MAX_REGIONS
                    ? mark_reader_open(&marks->session, file, pid, &region.reader)
                    : -EMFILE;
    if (error) {
        warn_once(marks, region.inode, pid, error);
        return 0;
    }
    error = vector_reserve(&marks->regions, marks->regions.count + 1);
    if (error || !is_wanted(marks, region.reader, pid)) {
        mark_reader_close(region.reader);
        return error;
    }
    region.pidfd = pidfd_open(pid, 0);
    marks->regions.items[marks->regions.count++] = region;
    marks->found++;
    mark_reader_renew(region.reader);
    return 0;
}

int marks_open(const struct marks_options *options, struct series_table *table,
               struct marks **marks)
{
    struct marks *made = calloc(1, sizeof(*made));

    if (!made)
        return log_failure(-ENOMEM, "out of memory");
    made->options = *options;
    made->refused = MAP_OF(uint64_t, bool);
    made->session = (struct mark_session){
        .table = table,
        .invitation.threshold_ns = series_table_options(table)->threshold_ns,
        .invitation.reference_period_ns =
            options->reference_period_ns ?: WHYLAT_REFERENCE_PERIOD_NS,
        .start_ns = clock_now_ns(),
        .free_tracks = options->max_tracks ?: DEFAULT_MAX_TRACKS,
    };
    mark_search_init(&made->search, options->whole_host, add_region, made);
    int error = mark_socket_open(&made->inbox, &made->session.invitation);
    if (error) {
        marks_close(made);
        return log_failure(error, "cannot open the socket for marked programs: %s",
                           strerror(-error));
    }
    *marks = made;
    return 0;
}

static void close_region(const struct region *region)
{
    mark_reader_close(region->reader);
    if (region->pidfd >= 0)
        close(region->pidfd);
}

void marks_close(struct marks *marks)
{
    if (!marks)
        return;
    mark_socket_close(&marks->inbox);
    mark_search_free(&marks->search);
    vector_for_each (region, &marks->regions)
        close_region(region);
    vector_free(&marks->regions);
    map_free(&marks->refused);
    free(marks);
}

char *marks_variable(struct marks *marks)
{
    const struct whylat_invitation *invitation = &marks->session.invitation;

    snprintf(marks->variable, sizeof(marks->variable), WHYLAT_INVITATION_VARIABLE "=%lx:%lx:%lx",
             invitation->address, invitation->secret, invitation->threshold_ns);
    return marks->variable;
}

int marks_add_process(struct marks *marks, pid_t pid)
{
    marks->next_search_ns = 0;
    return mark_search_add(&marks->search, pid);
}

static int search_if_due(struct marks *marks, uint64_t now)
{
    if (now < marks->next_search_ns)
        return 0;
    uint64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int error = mark_search_run(&marks->search);
    uint64_t rest_ns = (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns) *
                       (marks->options.whole_host ? SEARCH_REST_HOST : SEARCH_REST_TARGETS);
    uint64_t period_ns = marks->options.search_period_ns ?: DEFAULT_SEARCH_PERIOD_NS;

    /* The first search reads every process, and says nothing of the next one's cost. */
    marks->next_search_ns = now + (marks->search.round > 1 ? MAX(period_ns, rest_ns) : period_ns);
    return error ? log_failure(error, "cannot search /proc for marks: %s", strerror(-error)) : 0;
}

static bool has_ended(const struct region *region)
{
    return region->pidfd < 0 || poll(&(struct pollfd){region->pidfd, POLLIN, 0}, 1, 0) > 0;
}

static int read_regions(struct marks *marks, bool does_upkeep, bool is_last)
{
    size_t kept = 0;
    int error = 0;

    marks->fill_percent = 0;
    vector_for_each (region, &marks->regions) {
        bool is_over = is_last || (does_upkeep && has_ended(region));

        if (is_over)
            mark_reader_switch_off(region->reader);
        else if (does_upkeep)
            mark_reader_renew(region->reader);
        int fill_percent = error ?: mark_reader_read(region->reader, is_over);
        if (fill_percent < 0)
            error = fill_percent;
        else
            marks->fill_percent = MAX(marks->fill_percent, (unsigned)fill_percent);
        if (is_over)
            close_region(region);
        else
            marks->regions.items[kept++] = *region;
    }
    marks->regions.count = kept;
    return error;
}

int marks_read(struct marks *marks)
{
    uint64_t now = clock_now_ns();
    bool does_upkeep = now >= marks->next_upkeep_ns;
    int served = mark_socket_collect(&marks->inbox, add_region, marks);

    if (does_upkeep)
        marks->next_upkeep_ns = now + UPKEEP_PERIOD_NS;
    if (served < 0)
        return served;
    return search_if_due(marks, now) ?: read_regions(marks, does_upkeep, false);
}

int marks_finish(struct marks *marks)
{
    int served = 1;
    int error = 0;

    for (int batch = 0; batch < LAST_BATCHES && served > 0 && !error; batch++) {
        served = mark_socket_collect(&marks->inbox, add_region, marks);
        error = read_regions(marks, false, true);
    }
    return served < 0 ? served : error;
}

unsigned marks_fill_percent(const struct marks *marks)
{
    return marks->fill_percent;
}

size_t marks_found(const struct marks *marks)
{
    return marks->found;
}
