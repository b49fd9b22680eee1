/*
 * take_turns MS GROUP... -- GROUP...
 * Lets two teams of process groups run in turns of MS milliseconds, until one team has ended.
 */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool signal_team(char **groups, int number)
{
    bool lives = false;

    for (; *groups; groups++)
        lives |= !killpg((pid_t)strtol(*groups, NULL, 10), number);
    return lives;
}

int main(int argc, char **argv)
{
    int divider = 2;

    while (divider < argc && strcmp(argv[divider], "--") != 0)
        divider++;
    if (divider >= argc) {
        fputs("usage: take_turns MS GROUP... -- GROUP...\n", stderr);
        return 2;
    }
    argv[divider] = NULL;
    char **teams[2] = {argv + 2, argv + divider + 1};
    useconds_t turn_us = 1000 * strtoul(argv[1], NULL, 10);

    for (int on = 0; signal_team(teams[!on], SIGSTOP) && signal_team(teams[on], SIGCONT); on = !on)
        usleep(turn_us);
    signal_team(teams[0], SIGCONT);
    signal_team(teams[1], SIGCONT);
    return 0;
}
