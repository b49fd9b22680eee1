#include "flags/event_loop_options.h"

#include <stdio.h>
#include <string.h>

#include "flags/options.h"
#include "host/syscall_names.h"
#include "sources/source.h"

#define MAX_WAITS 48

enum {
    KEY_EVENT_LOOP = 0x100,
    KEY_WAITS_IN,
};

static const struct argp_option flags[] = {
    {"event-loop", KEY_EVENT_LOOP, NULL, 0,
     "Time each thread's turns, from one wait for work to the next", 0},
    {"waits-in", KEY_WAITS_IN, "SYSCALLS", 0,
     "The same, with the wait for work in one of these, as in epoll_wait,futex", 0},
    {0},
};

static void parse_calls(struct argp_state *state, const char *list, struct chosen_calls *chosen)
{
    char texts[MAX_WAITS][SYSCALL_NAME_SIZE];
    const char *names[MAX_WAITS + 1] = {0};
    int numbers[MAX_WAITS];
    size_t count = 0;

    for (int number = 0; number < SPAN_CALLS && count < MAX_WAITS; number++) {
        if (!call_may_await_work(call_class_of(number)) || call_is_restart(number))
            continue;
        names[count] = syscall_name(number, false, texts[count], sizeof(texts[count]));
        numbers[count++] = number;
    }
    do {
        size_t length = strcspn(list, ",");
        char name[64];

        snprintf(name, sizeof(name), "%.*s", (int)length, list);
        if (chosen->count == MAX_CHOSEN_CALLS)
            option_error(state, "--waits-in takes at most %d syscalls", MAX_CHOSEN_CALLS);
        chosen->numbers[chosen->count++] = numbers[option_choice(state, "--waits-in", name, names)];
        list += length;
    } while (*list++);
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
    struct event_loop_request *request = state->input;

    if (key != KEY_EVENT_LOOP && key != KEY_WAITS_IN)
        return ARGP_ERR_UNKNOWN;
    request->wanted = true;
    if (key == KEY_WAITS_IN)
        parse_calls(state, text, &request->chosen);
    return 0;
}

const struct argp event_loop_options_argp = {.options = flags, .parser = parse_flag};
