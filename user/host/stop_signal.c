#include "host/stop_signal.h"

#include <signal.h>
#include <stddef.h>

#include "base/macros.h"

/* `timeout` and `sudo` can each deliver one request twice. */
#define REQUESTS_BEFORE_KILL 3

static volatile sig_atomic_t received;
static volatile sig_atomic_t requests;

static void on_stop(int signal_number)
{
    received = signal_number;
    if (++requests >= REQUESTS_BEFORE_KILL) {
        signal(signal_number, SIG_DFL);
        raise(signal_number);
    }
}

void stop_signal_install(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action = {.sa_handler = on_stop};

    for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
        struct sigaction before;

        /* nohup ignores SIGHUP, and means it. */
        sigaction(signals[i], NULL, &before);
        if (signals[i] != SIGHUP || before.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
}

int stop_signal_received(void)
{
    return received;
}
