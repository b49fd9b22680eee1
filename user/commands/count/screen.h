/* The live view of `count -a`: the terminal's second screen, and single keys. */
#pragma once

#include <termios.h>

#include "model/count_result.h"

struct count_screen {
    struct termios saved;
    enum count_order order;
    bool is_open;
};

/* Whether stdin and stderr are a terminal that has us in the foreground. */
bool count_screen_is_possible(void);
void count_screen_open(struct count_screen *screen, enum count_order order);
/* Sorts the counts. */
void count_screen_draw(const struct count_screen *screen, const struct count_result *settings,
                       struct task_counts *task_counts);
/* Waits for a key, which can change the order. Returns whether it asks to quit. */
bool count_screen_wait(struct count_screen *screen, uint64_t timeout_ns);
void count_screen_close(struct count_screen *screen);
