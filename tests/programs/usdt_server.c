/*
 * A forking server with USDT probes behind semaphores. Each SIGUSR1 makes it print how many
 * semaphores are raised, and then serve from three children: one that was there, and two new ones.
 * Each serves 50 requests, of which the 40th takes 20 ms. With an argument it serves once, at once.
 */
#define _SDT_HAS_SEMAPHORES 1
#include <signal.h>
#include <stdio.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEMAPHORE __attribute__((section(".probes"))) volatile unsigned short

SEMAPHORE shop_request__start_semaphore;
SEMAPHORE shop_request__done_semaphore;

static void serve(void)
{
    for (int request = 1; request <= 50; request++) {
        char line[32];

        snprintf(line, sizeof(line), "GET /%s", request == 40 ? "slow\033[2J" : "");
        if (shop_request__start_semaphore)
            DTRACE_PROBE2(shop, request__start, (char *)line, -request);
        usleep(request == 40 ? 20000 : 100);
        if (shop_request__done_semaphore)
            DTRACE_PROBE(shop, request__done);
    }
    _exit(0);
}

static void serve_once(const sigset_t *awaited)
{
    int gate[2];
    char byte = 0;

    if (pipe(gate))
        _exit(1);
    if (fork() == 0 && close(gate[1]) == 0 && read(gate[0], &byte, 1) == 0)
        serve();
    puts("ready");
    if (awaited)
        sigwaitinfo(awaited, NULL);
    printf("raised %d\n", !!shop_request__start_semaphore + !!shop_request__done_semaphore);
    close(gate[0]);
    close(gate[1]);
    for (int child = 0; child < 2; child++)
        if (fork() == 0)
            serve();
    while (wait(NULL) > 0) {
    }
    puts("served");
}

int main(int argc, char **argv)
{
    sigset_t awaited;

    (void)argv;
    setlinebuf(stdout);
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGUSR1);
    sigprocmask(SIG_BLOCK, &awaited, NULL);
    if (argc > 1) {
        serve_once(NULL);
        return 0;
    }
    for (;;)
        serve_once(&awaited);
}
