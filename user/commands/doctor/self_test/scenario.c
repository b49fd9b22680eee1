/* The measurement is a whylat command as a user runs it, so that all of the tool is tested. */
#include "commands/doctor/self_test/scenario.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/format.h"
#include "commands/doctor/self_test/process.h"
#include "commands/doctor/self_test/troubled_loop.h"

#define INJECTIONS 20
#define PERIOD_NS (21 * NS_PER_MS)
#define ALL_AS_JSON "--json", "-", "--top", "1000000"
#define LOOP_PID "loop pid "

struct play {
    const struct scenario *scenario;
    struct test_cpus cpus;
    struct score *score;
    struct test_process whylat;
    struct test_process injector;
    pid_t loop_pid;
};

static struct formatted digits_of(int number)
{
    struct formatted digits;

    snprintf(digits.text, sizeof(digits.text), "%d", number);
    return digits;
}

/* A process that fails has said why in its last line. */
static int await(struct play *play, struct test_process *process, const char *words)
{
    int error = test_process_wait(process, words);
    char *text = error == -ECHILD ? test_process_read(process->err) : NULL;
    const char *last = NULL;

    for (char *rest = text, *line = NULL; (line = strsep(&rest, "\n"));)
        last = *line ? line : last;
    if (error)
        snprintf(play->score->row.remark, sizeof(play->score->row.remark), "%s: %s",
                 process == &play->whylat ? "cannot measure" : "cannot inject",
                 last
                     ?: error == -ECHILD ? "the process ended early"
                                         : strerror(-error));
    free(text);
    return error;
}

static void be_injector(const void *argument)
{
    const struct play *play = argument;
    const struct scenario *scenario = play->scenario;

    inject_run(
        scenario->injector,
        &(struct injection){.name = INJECT_TASK_NAME,
                            .cpu = scenario->on_other_cpu ? play->cpus.other : play->cpus.loop,
                            .victim_cpu = play->cpus.loop,
                            .victim = play->loop_pid,
                            .priority = INJECT_PRIORITY,
                            .count = INJECTIONS,
                            .period_ns = PERIOD_NS,
                            .length_ns = scenario->length_ns,
                            .size = scenario->size});
}

static int find_loop(struct play *play)
{
    char *text = test_process_read(play->whylat.err);
    const char *found = text ? strstr(text, LOOP_PID) : NULL;

    play->loop_pid = found ? (pid_t)strtol(found + strlen(LOOP_PID), NULL, 10) : 0;
    free(text);
    return play->loop_pid > 0 ? 0 : -ESRCH;
}

static int disturb_run(struct play *play)
{
    bool with_peer = play->scenario->with_peer;
    struct formatted cpu = digits_of(play->cpus.loop);
    struct formatted other = digits_of(play->cpus.other);
    const char *const argv[] = {"whylat",
                                "run",
                                ALL_AS_JSON,
                                "--duration=120",
                                "--transport",
                                with_peer ? "shm" : "spin",
                                "--threshold",
                                with_peer ? "50us" : "10us",
                                "--cpu",
                                cpu.text,
                                with_peer ? "--peer-cpu" : NULL,
                                other.text,
                                NULL};
    int error = test_process_start_whylat(&play->whylat, argv);

    error = error ?: await(play, &play->whylat, "measuring");
    error = error ?: find_loop(play);
    error = error ?: test_process_start(&play->injector, be_injector, play);
    error = error ?: await(play, &play->injector, NULL);
    if (!error)
        kill(play->whylat.pid, SIGINT);
    return error ?: await(play, &play->whylat, NULL);
}

static void be_troubled_loop(const void *argument)
{
    const struct play *play = argument;
    const struct scenario *scenario = play->scenario;

    troubled_loop_run(&(struct troubled_loop){scenario->trouble, INJECTIONS, PERIOD_NS,
                                              scenario->size ?: scenario->length_ns,
                                              play->cpus.loop, play->cpus.other});
}

static int trace_trouble(struct play *play)
{
    int error = test_process_start(&play->injector, be_troubled_loop, play);
    struct formatted pid = digits_of(play->injector.pid);
    const char *const argv[] = {"whylat", "trace", ALL_AS_JSON, "--threshold",
                                "100us",  "-p",    pid.text,    NULL};

    error = error ?: await(play, &play->injector, "ready");
    error = error ?: test_process_start_whylat(&play->whylat, argv);
    error = error ?: await(play, &play->whylat, NULL);
    return error ?: await(play, &play->injector, NULL);
}

static int score_windows(struct play *play)
{
    char *verdicts = test_process_read(play->whylat.out);
    char *lines = test_process_read(play->injector.out);
    json_object *document = verdicts ? json_tokener_parse(verdicts) : NULL;
    struct window windows[INJECTIONS];
    size_t count = 0;

    for (char *at = lines; at && count < INJECTIONS && (at = strstr(at, "window ")); count++) {
        windows[count].start_ns = strtoull(at + strlen("window "), &at, 10);
        windows[count].end_ns = strtoull(at, &at, 10);
    }
    int error = document && count
                    ? score_add(play->score, &play->scenario->expected, windows, count, document)
                    : -EBADMSG;
    json_object_put(document);
    free(lines);
    free(verdicts);
    return error;
}

int scenario_play(const struct scenario *scenario, struct test_cpus cpus, struct score *score)
{
    struct play play = {.scenario = scenario, .cpus = cpus, .score = score};
    int error = scenario->injector ? disturb_run(&play) : trace_trouble(&play);

    error = error ?: score_windows(&play);
    if (error && error != -ECHILD && error != -ETIMEDOUT)
        snprintf(score->row.remark, sizeof(score->row.remark), "%s", strerror(-error));
    test_process_close(&play.injector);
    test_process_close(&play.whylat);
    return error;
}
