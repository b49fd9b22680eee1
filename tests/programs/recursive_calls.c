/* An unmarked program for --function: 2,065 recursive calls that return, and 5 that are left. */
#include <setjmp.h>
#include <unistd.h>

static jmp_buf top;
static volatile int sink;

__attribute__((noinline)) void descend(int depth, int leaves)
{
    if (depth > 1)
        descend(depth - 1, leaves);
    else if (leaves)
        longjmp(top, 1);
    sink++;
}

int main(void)
{
    if (!setjmp(top))
        descend(5, 1);
    for (int depth = 1; depth <= 10; depth++) {
        descend(depth, 0);
        sink = getppid();
    }
    descend(2010, 0);
    return 0;
}
