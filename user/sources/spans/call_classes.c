#include "sources/spans/call_classes.h"

#include <sys/syscall.h>

#define EPOLL_PWAIT2 441 /* the same on every architecture; old headers lack it */

static const unsigned char classes[SPAN_CALLS] = {
#if defined(__x86_64__)
    [SYS_epoll_wait] = CALL_EPOLL,
    [SYS_poll] = CALL_POLL,
    [SYS_select] = CALL_EVENTS,
    [SYS_pause] = CALL_SLEEP,
#endif
    [SYS_epoll_pwait] = CALL_EPOLL,
    [EPOLL_PWAIT2] = CALL_EPOLL,
    [SYS_ppoll] = CALL_POLL,
    [SYS_pselect6] = CALL_EVENTS,
    [SYS_io_getevents] = CALL_EVENTS,
    [SYS_io_pgetevents] = CALL_EVENTS,
    [SYS_io_uring_enter] = CALL_RING,
    [SYS_accept] = CALL_ACCEPT,
    [SYS_accept4] = CALL_ACCEPT,
    [SYS_read] = CALL_READ,
    [SYS_readv] = CALL_READ,
    [SYS_recvfrom] = CALL_READ,
    [SYS_recvmsg] = CALL_READ,
    [SYS_recvmmsg] = CALL_READ,
    [SYS_nanosleep] = CALL_SLEEP,
    [SYS_clock_nanosleep] = CALL_SLEEP,
    [SYS_restart_syscall] = CALL_SLEEP,
    [SYS_rt_sigtimedwait] = CALL_SLEEP,
    [SYS_rt_sigsuspend] = CALL_SLEEP,
    [SYS_mq_timedreceive] = CALL_SLEEP,
    [SYS_msgrcv] = CALL_SLEEP,
    [SYS_wait4] = CALL_SLEEP,
    [SYS_waitid] = CALL_SLEEP,
    [SYS_futex] = CALL_FUTEX,
    [SYS_close] = CALL_CLOSE,
    [SYS_write] = CALL_WRITE,
    [SYS_writev] = CALL_WRITE,
    [SYS_sendto] = CALL_WRITE,
    [SYS_sendmsg] = CALL_WRITE,
    [SYS_sendmmsg] = CALL_WRITE,
    [SYS_sendfile] = CALL_WRITE,
    [SYS_connect] = CALL_WRITE,
    [SYS_pread64] = CALL_ON_FILE,
    [SYS_pwrite64] = CALL_ON_FILE,
    [SYS_preadv] = CALL_ON_FILE,
    [SYS_pwritev] = CALL_ON_FILE,
    [SYS_preadv2] = CALL_ON_FILE,
    [SYS_pwritev2] = CALL_ON_FILE,
    [SYS_fsync] = CALL_ON_FILE,
    [SYS_fdatasync] = CALL_ON_FILE,
    [SYS_sync_file_range] = CALL_ON_FILE,
    [SYS_fallocate] = CALL_ON_FILE,
    [SYS_ftruncate] = CALL_ON_FILE,
    [SYS_getdents64] = CALL_ON_FILE,
    [SYS_flock] = CALL_ON_FILE,
    [SYS_fcntl] = CALL_ON_FILE,
    [SYS_ioctl] = CALL_ON_FILE,
    [SYS_rt_sigreturn] = CALL_SIGRETURN,
    [SYS_sched_yield] = CALL_YIELD,
};

enum call_class call_class_of(int number)
{
    return number >= 0 && number < SPAN_CALLS ? classes[number] : CALL_OTHER;
}

bool call_is_exit(int number)
{
    return number == SYS_exit || number == SYS_exit_group || number == SYS_execve;
}

bool call_is_restart(int number)
{
    return number == SYS_restart_syscall;
}
