#include "sources/event_loop/loop_names.h"

#include <ctype.h>
#include <sched.h>
#include <string.h>

#include "base/text.h"
#include "host/small_file.h"
#include "host/syscall_names.h"

/* Drops each number that counts threads, as in "pool-1-thread-7", but not that of "python3". */
static void drop_numbers(char *name)
{
    char *out = name;

    for (const char *in = name; *in; in++) {
        size_t digits = strspn(in + 1, "0123456789");

        if (strchr("-_#/: ", *in) && digits && out > name &&
            !isalpha((unsigned char)in[1 + digits]))
            in += digits;
        else
            *out++ = *in;
    }
    *out = '\0';
}

/* Servers say in their command line what a process is for: "postgres: walwriter". */
static void read_role(uint32_t tid, const char *comm, char *role, size_t size)
{
    size_t length = strlen(comm);
    char title[128] = "";

    small_file_text(title, sizeof(title), "/proc/%u/cmdline", tid);
    if (text_starts_with(title, comm) && text_starts_with(title + length, ": "))
        text_copy(role, MIN(size, 3 + strcspn(title + length + 2, " ")), title + length);
}

const char *loop_name_of(struct names *names, uint32_t tid, const char *comm, int call, bool serves)
{
    char call_name[SYSCALL_NAME_SIZE];
    char family[64] = "";
    char role[48] = "";

    if (small_file_text(family, sizeof(family), "/proc/%u/comm", tid) || !*family)
        text_copy(family, sizeof(family), comm ?: "thread");
    /* That of a process with a client holds the client's name. */
    if (!serves)
        read_role(tid, family, role, sizeof(role));
    drop_numbers(family);
    int policy = sched_getscheduler((pid_t)tid) & ~SCHED_RESET_ON_FORK;

    return names_format(names, "%s%s (%s%s)", family, role,
                        policy == SCHED_FIFO || policy == SCHED_RR ? "real-time, " : "",
                        call == GO_WAIT ? "Go's scheduler"
                                        : syscall_name(call, false, call_name, sizeof(call_name)));
}
