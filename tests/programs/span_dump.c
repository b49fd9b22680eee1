/*
 * span_dump SOURCES PID...   traces the threads, with SOURCES as a set of bits. At SIGINT it prints
 * their spans, the open ones too, one a line with tabs between the fields.
 */
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "sources/spans/tracer.h"

#define MAX_THREADS 8

static int print_span(void *context UNUSED, const struct event *event)
{
    const struct span *span = &event->span;

    if (event->type == EVENT_SPAN)
        printf("%s\t%s\t%s\t%u\t%" PRIu64 "\t%" PRIu64 "\t%u\t%u\t%" PRIu64 "\t%d\t%d\n",
               kind_name(span->kind), span->name ?: "", span->source ?: "", span->tid,
               span->start_ns, span->end_ns, span->waker.tid, span->waker.cpu, span->waker.time_ns,
               !!(span->flags & SPAN_OPEN), !!(span->flags & SPAN_WAS_ASLEEP));
    return 0;
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc - 2 > MAX_THREADS)
        errx(2, "usage: span_dump SOURCES PID...");
    const struct tracer_options options = {.sources = (unsigned)strtoul(argv[1], NULL, 0)};
    const struct feed feed = {{print_span, NULL}, names_new(NAMES_DEFAULT_LIMIT)};
    struct failure failure = {0};
    struct tracer *tracer = NULL;
    uint32_t tids[MAX_THREADS];
    size_t count = 0;
    sigset_t interrupt;

    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    sigprocmask(SIG_BLOCK, &interrupt, NULL);
    if (tracer_open(&options, &tracer, &failure))
        errx(1, "%s", failure.text);
    for (char **pid = argv + 2; *pid; pid++) {
        tids[count] = (uint32_t)strtoul(*pid, NULL, 10);
        if (tracer_add_thread(tracer, (pid_t)tids[count++], PARTICIPANT_LOCAL))
            return 1;
    }
    fputs("ready\n", stderr);
    sigwait(&interrupt, &(int){0});
    int error = tracer_send_open_spans(tracer, &feed, tids, count) ?: tracer_finish(tracer, &feed);
    tracer_close(tracer);
    names_free(feed.names);
    return error != 0;
}
