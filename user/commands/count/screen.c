#include "commands/count/screen.h"

#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "output/count_formats.h"

/* The second screen, with neither cursor nor line wrap. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"
#define CLEAR_SCREEN "\033[H\033[2J"

#define LINES_AROUND_TABLE 8
#define USUAL_LINES 24

static const char order_keys[] = "iosfwc"; /* by enum count_order */

bool count_screen_is_possible(void)
{
    const char *terminal = getenv("TERM");

    return isatty(STDERR_FILENO) && tcgetpgrp(STDIN_FILENO) == getpgrp() && terminal &&
           !text_equal(terminal, "dumb");
}

void count_screen_open(struct count_screen *screen, enum count_order order)
{
    screen->order = order;
    screen->is_open = tcgetattr(STDIN_FILENO, &screen->saved) == 0;
    if (!screen->is_open)
        return;
    struct termios single_keys = screen->saved;
    single_keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    single_keys.c_cc[VMIN] = 1;
    /* These two would leave the terminal in this state. */
    single_keys.c_cc[VSUSP] = single_keys.c_cc[VQUIT] = _POSIX_VDISABLE;
    tcsetattr(STDIN_FILENO, TCSANOW, &single_keys);
    fputs(ENTER_SCREEN CLEAR_SCREEN "counting...", stderr);
}

void count_screen_draw(const struct count_screen *screen, const struct count_result *settings,
                       struct task_counts *task_counts)
{
    struct count_result shown = *settings;
    struct winsize size = {0};
    char *frame = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&frame, &length);

    if (!out)
        return;
    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    shown.view.limit = MAX((size.ws_row ? size.ws_row : USUAL_LINES) - LINES_AROUND_TABLE, 1);
    task_counts_sort(task_counts, screen->order);
    fprintf(out,
            CLEAR_SCREEN "%s, the last second, by %s\n"
                         "sort: [i]nterrupts s[o]ftirqs [s]yscalls [f]aults s[w]itches [c]pu   "
                         "[q]uit and report\n\n",
            PRINTABLE(shown.headline), count_order_names[screen->order]);
    count_text_table(out, &shown, task_counts);
    fclose(out);
    fwrite(frame, 1, length, stderr); /* in one piece, so that it does not flicker */
    free(frame);
}

bool count_screen_wait(struct count_screen *screen, uint64_t timeout_ns)
{
    struct timespec timeout = clock_timespec(timeout_ns);
    char key = 'q';

    if (ppoll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, &timeout, NULL) <= 0)
        return false;
    if (read(STDIN_FILENO, &key, 1) <= 0)
        return true;
    const char *order = key ? strchr(order_keys, key) : NULL;
    if (order)
        screen->order = (enum count_order)(order - order_keys);
    return key == 'q';
}

void count_screen_close(struct count_screen *screen)
{
    if (!screen->is_open)
        return;
    fputs(LEAVE_SCREEN, stderr);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &screen->saved);
    screen->is_open = false;
}
