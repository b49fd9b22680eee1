/* No message and no peer: the loop reads the clock, and sees whatever takes its CPU. */
#include "base/text.h"
#include "loop/engine_table.h"

static int spin_open(struct engine *engine, const struct engine_options *options UNUSED)
{
    engine->info.shape = SHAPE_SPIN;
    text_copy(engine->info.summary, sizeof(engine->info.summary),
              "spin  one thread reads the clock");
    return 0;
}

const struct engine_type engine_spin = {
    .name = "spin",
    .doc = "one thread that reads the clock",
    .flags = ENGINE_ALONE | ENGINE_NEVER_PAUSES,
    .ops = &(const struct engine_ops){.open = spin_open},
};
