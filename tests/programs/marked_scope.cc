/* Marks in C++, left by exceptions; and a function for --function that throws none. */
#include <stdexcept>
#include <thread>

#include "whylat/mark.h"

namespace book
{

thread_local int total;

__attribute__((noinline)) void add(int amount)
{
    total += amount;
}

} // namespace book

static void check(int order)
{
    WHYLAT_SCOPE("check");
    book::add(order);
    if (order % 10 == 0)
        throw std::runtime_error("refused");
}

static void take_orders()
{
    for (int order = 0; order < 100; order++) {
        try {
            check(order);
        } catch (const std::runtime_error &) {
            WHYLAT_SCOPE("refuse");
        }
    }
}

int main()
{
    std::thread other(take_orders);

    take_orders();
    other.join();
}
