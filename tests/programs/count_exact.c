/*
 * count_exact SYSCALLS PAGES SPINS: with no C library, so that it does nothing else. It calls
 * getppid, touches fresh pages, runs a loop of two instructions, and calls exit.
 */
#define PAGE_SIZE 4096
#define MOST_PAGES 400 /* less than a huge page */

#if defined(__x86_64__)
#define GETPPID 110
#define EXIT 60
#define CALL(number)                                                                               \
    __asm__ volatile("mov %0, %%eax; xor %%edi, %%edi; syscall" ::"i"(number)                      \
                     : "rax", "rdi", "rcx", "r11")
#define SPIN(count) __asm__ volatile("1: dec %0; jnz 1b" : "+r"(count)::"cc")
__asm__(".globl _start; _start: mov %rsp, %rdi; call begin");
#elif defined(__i386__)
#define GETPPID 64
#define EXIT 1
#define CALL(number)                                                                               \
    __asm__ volatile("mov %0, %%eax; xor %%ebx, %%ebx; int $0x80" ::"i"(number) : "eax", "ebx")
#define SPIN(count) __asm__ volatile("1: dec %0; jnz 1b" : "+r"(count)::"cc")
__asm__(".globl _start; _start: push %esp; call begin");
#else
#define GETPPID 173
#define EXIT 93
#define CALL(number) __asm__ volatile("mov x8, %0; mov x0, 0; svc 0" ::"i"(number) : "x0", "x8")
#define SPIN(count) __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(count)::"cc")
__asm__(".globl _start; _start: mov x0, sp; bl begin");
#endif

static volatile char pages[MOST_PAGES][PAGE_SIZE] __attribute__((aligned(PAGE_SIZE)));

static unsigned long number_in(const char *text)
{
    unsigned long number = 0;

    for (; *text; text++)
        number = number * 10 + (unsigned long)(*text - '0');
    return number;
}

/* The stack holds argc, then argv. */
void begin(char **stack)
{
    unsigned long spins = number_in(stack[4]) + 1;

    for (unsigned long calls = number_in(stack[2]); calls; calls--)
        CALL(GETPPID);
    for (unsigned long page = number_in(stack[3]); page; page--)
        pages[page % MOST_PAGES][0] = 1;
    SPIN(spins);
    CALL(EXIT);
}
