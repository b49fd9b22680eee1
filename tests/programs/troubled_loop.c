/* The marked loop of the self-test, on CPU 1, as a program for `whylat trace`. */
#include "commands/doctor/self_test/troubled_loop.h"

#include <err.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: troubled_loop TROUBLE COUNT PERIOD_NS SIZE");
    troubled_loop_run(&(struct troubled_loop){.trouble = argv[1],
                                              .count = strtoull(argv[2], NULL, 10),
                                              .period_ns = strtoull(argv[3], NULL, 10),
                                              .size = strtoull(argv[4], NULL, 10),
                                              .cpu = 1,
                                              .other_cpu = 0});
    return 0;
}
