/* Its main thread exits at SIGUSR1. Another serves requests, and every 50th sleeps for 20 ms. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "whylat/mark.h"

static volatile unsigned sink;

__attribute__((noinline)) void handle(unsigned request)
{
    for (int i = 0; i < 500000; i++)
        sink++;
    if (request % 50 == 0) {
        usleep(20000);
        puts("spike");
    }
}

static void *serve(void *unused)
{
    for (unsigned request = 1; request != 0; request++) {
        WHYLAT_SCOPE("request");
        handle(request);
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    sigset_t awaited;

    setlinebuf(stdout);
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    pthread_create(&thread, NULL, serve, NULL);
    sigwaitinfo(&awaited, NULL);
    pthread_exit(NULL);
}
