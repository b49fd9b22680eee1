#include "split_work.h"

void linked_work(uint64_t turns)
{
    multiply(turns);
}
