/* The subcommands. Each gets its own arguments, with argv[0] reading "whylat NAME". */
#pragma once

enum exit_status {
    EXIT_FINE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_OVER_BUDGET = 3,
};

int command_run(int argc, char **argv);
int command_serve(int argc, char **argv);
int command_mesh(int argc, char **argv);
int command_trace(int argc, char **argv);
int command_count(int argc, char **argv);
int command_profile(int argc, char **argv);
int command_watch(int argc, char **argv);
int command_report(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_doctor(int argc, char **argv);
