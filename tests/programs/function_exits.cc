/*
 * Ways to leave a function, for --function. `function_exits CASE...` runs its cases in 10 turns,
 * 50 ms apart. Each call takes at least 5 ms. It fails if the probes have changed what it does.
 */
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cwchar>
#include <dlfcn.h>
#include <mutex>
#include <pthread.h>
#include <stdexcept>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#if __has_attribute(noipa)
#define PROBED extern "C" __attribute__((noipa))
#else
#define PROBED extern "C" __attribute__((noinline))
#endif

static constexpr int CALLS = 10;
static constexpr int NAP_US = 5000;
static volatile int sink;
static jmp_buf top;

PROBED int nap(int value)
{
    usleep(NAP_US);
    return value;
}

static int (*volatile const nap_pointer)(int) = nap;

PROBED int tail_direct(int turn)
{
    return nap(turn);
}

PROBED int tail_plt(int)
{
    return usleep(NAP_US);
}

PROBED int tail_indirect(int turn)
{
    return nap_pointer(turn);
}

PROBED int many_cases(int turn)
{
    switch (turn) {
    case 0:
        return nap(1) + sink;
    case 1:
        return nap(2) * sink;
    case 2:
        return nap(sink);
    case 3:
        return nap(4) - sink;
    case 4:
        return usleep(NAP_US);
    case 5:
        return nap(6) ^ sink;
    case 6:
        return nap(7) | sink;
    default:
        return nap_pointer(8);
    }
}

__attribute__((cold, noinline)) static void rarely()
{
    sink++;
}

PROBED int has_cold_part(int turn)
{
    if (turn & 1) {
        rarely();
        return nap(turn) + 1;
    }
    return nap(turn) + 2;
}

PROBED int throws(int turn)
{
    nap(turn);
    throw std::runtime_error("left");
}

PROBED int catches(int turn)
{
    try {
        return throws(turn);
    } catch (const std::runtime_error &) {
        return 1;
    }
}

PROBED int jumps_out(int turn)
{
    nap(turn);
    longjmp(top, 1);
}

/* As if another library made the longjmp: no stub of this program sees it. */
PROBED int jumps_unseen(int turn)
{
    nap(turn);
    reinterpret_cast<void (*)(jmp_buf, int)>(dlsym(RTLD_DEFAULT, "longjmp"))(top, 1);
    abort();
}

PROBED int hangs(int)
{
    puts("hanging");
    fflush(stdout);
    return pause() + 1;
}

static int sorts(int (*compare)(const void *, const void *))
{
    int pair[] = {2, 1};
    /* Through a pointer, since the header promises that qsort does not throw. */
    void (*volatile sort)(void *, size_t, size_t, int (*)(const void *, const void *)) = qsort;

    sort(pair, 2, sizeof(int), compare);
    return pair[0];
}

static std::timed_mutex lock;

static int cancels(int)
{
    pthread_t thread;

    pthread_create(
        &thread, nullptr,
        [](void *) -> void * {
            std::lock_guard<std::timed_mutex> held(lock);
            sink = 1;
            sleep(100);
            return nullptr;
        },
        nullptr);
    while (sink != 1)
        usleep(1000);
    sink = nap(nap(0));
    pthread_cancel(thread);
    pthread_join(thread, nullptr);
    if (!lock.try_lock())
        abort();
    lock.unlock();
    return 0;
}

static ucontext_t contexts[3];

PROBED int yields(int self)
{
    swapcontext(&contexts[self], &contexts[2]);
    return sink;
}

/* The first call is on the lower stack, so the second looks as if the first had been left. */
static int switches_stacks(int)
{
    static char stacks[2][1 << 16];

    for (int i = 0; i < 2; i++) {
        getcontext(&contexts[i]);
        contexts[i].uc_stack.ss_sp = stacks[i];
        contexts[i].uc_stack.ss_size = sizeof(stacks[i]);
        contexts[i].uc_link = &contexts[2];
        makecontext(&contexts[i], reinterpret_cast<void (*)()>(reinterpret_cast<void *>(yields)), 1,
                    i);
        swapcontext(&contexts[2], &contexts[i]);
    }
    nap(0);
    swapcontext(&contexts[2], &contexts[0]);
    swapcontext(&contexts[2], &contexts[1]);
    return 0;
}

static int forks(int turn)
{
    if (fork() == 0)
        _exit(nap(turn));
    return wait(nullptr);
}

#if defined(__x86_64__)
/* A lock prefix takes no probe; a loop passes the entry again; the table is bytes of "ret". */
__asm__(".text; .type by_hand, @function; by_hand: lock incl (%rdx); dec %esi; jnz by_hand;"
        "test $1, %dil; jnz nap; jmp 1f; table: .byte 0xc3, 0xc3, 0xc3, 0xc3;"
        "1: mov table(%rip), %edi; push %rax; call nap; pop %rcx; ret; .size by_hand, . - by_hand");
#else
__asm__(".text; .type by_hand, %function; by_hand: subs w1, w1, 1; b.ne by_hand; tbnz w0, 0, 2f;"
        "b 1f; table: .word 0xd65f03c0; 1: ldr w0, table; stp x29, x30, [sp, -16]!; bl nap;"
        "ldp x29, x30, [sp], 16; ret; 2: b nap; .size by_hand, . - by_hand");
#endif
extern "C" unsigned by_hand(int turn, int loops, volatile int *counter);

static int calls_by_hand(int turn)
{
    unsigned got = by_hand(turn, 3, &sink);

    if (got != (turn & 1 ? turn : 0xc3c3c3c3) && got != 0xd65f03c0)
        abort();
    return 0;
}

static const struct {
    const char *name;
    int (*call)(int turn);
} cases[] = {
    {"tail_direct", tail_direct},
    {"tail_plt", [](int turn) { return tail_plt(turn) + 1; }},
    {"tail_indirect", [](int turn) { return tail_indirect(turn) + 1; }},
    {"tail_by_pointer", tail_plt},
    {"many_cases", [](int turn) { return many_cases(turn) + 1; }},
    {"has_cold_part", has_cold_part},
    {"by_hand", calls_by_hand},
    {"catches", catches},
    {"throws", throws},
    {"jumps_out", jumps_out},
    {"jumps_unseen", jumps_unseen},
    {"hangs", hangs},
    {"sorts", [](int) { return sorts([](const void *, const void *) { return nap(1); }); }},
    {"sort_throws",
     [](int) { return sorts([](const void *, const void *) { return throws(1); }); }},
    {"cancels", cancels},
    {"yields", switches_stacks},
    {"forks", forks},
    {"finds_next", [](int) { return dlsym(RTLD_NEXT, "usleep") ? 0 : (abort(), 1); }},
    {"measures", [](int) { return static_cast<int>(wcslen(&L"wide"[sink])); }},
};

static void make_call(int (*call)(int), int turn)
{
    try {
        if (!setjmp(top))
            call(turn);
    } catch (const std::runtime_error &) {
        sink++;
    }
}

int main(int argc, char **argv)
{
    for (int turn = 0; turn < CALLS; turn++) {
        const struct timespec rest = {0, 50000000};

        for (int i = 1; i < argc; i++)
            for (const auto &known : cases)
                if (strcmp(argv[i], known.name) == 0)
                    make_call(known.call, turn);
        nanosleep(&rest, nullptr);
    }
    return 0;
}
