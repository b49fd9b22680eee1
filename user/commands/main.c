#include <argp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/limits.h"
#include "base/log.h"
#include "flags/commands.h"

static const struct command {
    const char *name;
    int (*main)(int argc, char **argv);
    const char *summary;
} commands[] = {
    {"run", command_run, "run a latency loop and explain its outliers"},
    {"serve", command_serve, "be the other end of 'run HOST'"},
    {"mesh", command_mesh, "find the bad host, port or link among many hosts"},
    {"trace", command_trace, "explain the outliers of your own loop"},
    {"count", command_count, "count interrupts, syscalls and faults per process"},
    {"profile", command_profile, "make a histogram of sampled instruction addresses"},
    {"watch", command_watch, "trace continuously, with metrics and a flight recorder"},
    {"report", command_report, "read recordings"},
    {"diff", command_diff, "compare two recordings"},
    {"doctor", command_doctor, "show what this host can trace, and what will make it jitter"},
};

static void print_usage(FILE *out)
{
    fputs("Usage: whylat COMMAND [OPTION...]\n"
          "Says why the worst-case latency happened.\n\nCommands:\n",
          out);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i].name, commands[i].summary);
    fputs("\nExamples:\n"
          "  sudo whylat run                    both ends on this host\n"
          "  sudo whylat serve                  on node2; prints the command for the client\n"
          "  sudo whylat run node2 -n 1000000   a million RDMA writes, explained\n"
          "  sudo whylat count -- make          every interrupt that hit a command\n\n"
          "'whylat COMMAND --help' lists a command's options; 'whylat --version' the version.\n",
          out);
}

static int run_command(const char *name, int argc, char **argv)
{
    static char title[32];

    for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
        if (strcmp(name, commands[i].name) == 0) {
            snprintf(title, sizeof(title), "whylat %s", name);
            argv[0] = title;
            return commands[i].main(argc, argv);
        }
    }
    log_error("'%s' is not a command; 'whylat --help' lists them", name);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    argp_err_exit_status = EXIT_USAGE;
    log_set_verbose(getenv("WHYLAT_DEBUG") != NULL);
    limits_raise();
    if (argc < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
        puts("whylat " WHYLAT_VERSION);
        return EXIT_FINE;
    }
    if (strcmp(argv[1], "help") == 0 && argc > 2)
        return run_command(argv[2], 2, (char *[]){NULL, "--help", NULL});
    if (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
        strcmp(argv[1], "-h") == 0) {
        print_usage(stdout);
        return EXIT_FINE;
    }
    return run_command(argv[1], argc - 1, argv + 1);
}
