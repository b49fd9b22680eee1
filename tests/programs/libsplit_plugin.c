#include "split_work.h"

void plugin_work(uint64_t turns)
{
    multiply(turns);
}
