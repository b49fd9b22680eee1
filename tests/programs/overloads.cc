/* overloads MILLISECONDS: spends its time in C++ functions. */
#include <cstdlib>

#include "split_work.h"

namespace market
{
struct Book {
    void add(int milliseconds);
    void add(double milliseconds);
};

__attribute__((noinline)) void Book::add(int milliseconds)
{
    burn(milliseconds * 1000);
}

__attribute__((noinline)) void Book::add(double milliseconds)
{
    burn(static_cast<uint64_t>(milliseconds * 1000));
}
} // namespace market

int main(int argc, char **argv)
{
    market::Book book;
    double milliseconds = argc > 1 ? std::strtod(argv[1], nullptr) : 0;

    book.add(static_cast<int>(milliseconds));
    book.add(milliseconds);
}
