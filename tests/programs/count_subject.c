/* count_subject MODE [N]: processes and threads whose getppid calls and traps are known. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define THREADS 4

static long amount;
static pthread_barrier_t gate;
static sigjmp_buf after_trap;

static void call(long times)
{
    while (times-- > 0)
        syscall(SYS_getppid);
}

static void *work(void *rank)
{
    char name[16];

    snprintf(name, sizeof(name), "worker%ld", *(long *)rank);
    prctl(PR_SET_NAME, name);
    pthread_barrier_wait(&gate);
    call(amount * *(long *)rank);
    return NULL;
}

/* Thread K calls K times N times, once `start` has come if it is a signal. */
static int run_threads(int start)
{
    pthread_t threads[THREADS];
    long ranks[THREADS];
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pthread_barrier_init(&gate, NULL, THREADS + 1);
    for (long i = 0; i < THREADS; i++) {
        ranks[i] = i + 1;
        pthread_create(&threads[i], NULL, work, &ranks[i]);
    }
    if (start) {
        puts("ready");
        fflush(stdout);
        sigwait(&signals, &start);
    }
    pthread_barrier_wait(&gate);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

/* Once SIGUSR1 has come: N calls among as many others, and then it never leaves its CPU. */
static int call_and_stay(void)
{
    sigset_t signals;
    int signal = 0;

    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    dprintf(STDOUT_FILENO, "ready\n");
    sigwait(&signals, &signal);
    for (long i = 0; i < amount; i += 10) {
        for (int other = 0; other < 10; other++)
            syscall(SYS_getuid);
        call(10);
    }
    dprintf(STDOUT_FILENO, "done\n");
    for (volatile bool stays = true; stays;)
        continue;
    return 0;
}

/* N children, one after another, that call three times each. */
static int run_children(void)
{
    for (long i = 0; i < amount; i++) {
        if (fork() == 0) {
            call(3);
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}

static void *exec_command(void *argv)
{
    call(amount);
    execv(*(char **)argv, argv);
    exit(1);
}

/* A second thread calls N times and then runs the rest of the command line. */
static int exec_from_thread(char **argv)
{
    pthread_t thread;

    pthread_create(&thread, NULL, exec_command, argv);
    return pthread_join(thread, NULL);
}

static void leave_trap(int signal_number)
{
    siglongjmp(after_trap, signal_number);
}

/* N illegal instructions, and N signals of the same number that are no traps. */
static int trap(void)
{
    signal(SIGILL, leave_trap);
    for (volatile long i = 0; i < amount; i++) {
        if (!sigsetjmp(after_trap, 1))
#if defined(__x86_64__)
            __asm__ volatile("ud2");
#else
            __asm__ volatile("udf 0");
#endif
        if (!sigsetjmp(after_trap, 1))
            raise(SIGILL);
    }
    return 0;
}

static double seconds_of(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Spins for N ms of CPU time beside a child that sleeps, and prints that time and HZ. */
static int spin_beside_sleeper(void)
{
    struct timespec tick;
    pid_t sleeper = fork();

    prctl(PR_SET_NAME, sleeper ? "spinner" : "sleeper");
    if (!sleeper)
        return pause();
    while (seconds_of(CLOCK_THREAD_CPUTIME_ID) * 1000 < (double)amount)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
    kill(sleeper, SIGKILL);
    wait(NULL);
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    printf("%f %f\n", seconds_of(CLOCK_THREAD_CPUTIME_ID), 1e9 / (double)tick.tv_nsec);
    return 0;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Prints the nanoseconds that one of N calls takes, in the median or the fastest of 21 rounds. */
static int time_calls(bool fastest)
{
    double rounds[21];
    size_t count = sizeof(rounds) / sizeof(*rounds);

    for (size_t i = 0; i < count; i++) {
        double start = seconds_of(CLOCK_MONOTONIC);

        call(amount);
        rounds[i] = (seconds_of(CLOCK_MONOTONIC) - start) * 1e9 / (double)amount;
    }
    qsort(rounds, count, sizeof(*rounds), compare_doubles);
    printf("%f\n", rounds[fastest ? 0 : count / 2]);
    return 0;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 2 ? argv[1] : "";

    amount = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (strcmp(mode, "threads") == 0)
        return run_threads(0);
    if (strcmp(mode, "threads-on-signal") == 0)
        return run_threads(SIGUSR1);
    if (strcmp(mode, "call-and-stay") == 0)
        return call_and_stay();
    if (strcmp(mode, "children") == 0)
        return run_children();
    if (strcmp(mode, "exec-from-thread") == 0)
        return exec_from_thread(argv + 3);
    if (strcmp(mode, "traps") == 0)
        return trap();
    if (strcmp(mode, "spin") == 0)
        return spin_beside_sleeper();
    if (strcmp(mode, "time-calls") == 0)
        return time_calls(false);
    if (strcmp(mode, "time-fastest") == 0)
        return time_calls(true);
    fputs("usage: count_subject MODE N\n", stderr);
    return 2;
}
