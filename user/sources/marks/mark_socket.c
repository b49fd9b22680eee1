#include "sources/marks/mark_socket.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/small_file.h"

#define MAX_CALLERS 256
#define SILENCE_NS (2 * NS_PER_SECOND)

int mark_socket_open(struct mark_socket *inbox, struct whylat_invitation *invitation)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    uint64_t random[2];
    int64_t most_queued = SOMAXCONN;

    *inbox = (struct mark_socket){.listener = -1};
    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return -errno;
    invitation->address = random[0] | 2; /* sessions 0 and 1 mean off and not set up */
    invitation->secret = inbox->secret = random[1];
    int length = snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, WHYLAT_SOCKET_FORMAT,
                          invitation->address);
    small_file_number(&most_queued, "/proc/sys/net/core/somaxconn");
    inbox->backlog = (size_t)CLAMP(most_queued, 1, SOMAXCONN);
    inbox->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (inbox->listener < 0 ||
        bind(inbox->listener, (struct sockaddr *)&address,
             offsetof(struct sockaddr_un, sun_path) + 1 + length) ||
        listen(inbox->listener, SOMAXCONN))
        return -errno;
    return 0;
}

/* The region's descriptor, or a negative errno. The room for one makes the kernel drop others. */
static int receive_region(int caller, uint64_t secret)
{
    struct cmsghdr rights[2] = {0};
    uint64_t claimed = 0;
    struct msghdr message = {.msg_iov = &(struct iovec){&claimed, sizeof(claimed)},
                             .msg_iovlen = 1,
                             .msg_control = rights,
                             .msg_controllen = CMSG_LEN(sizeof(int))};
    int file = -1;
    ssize_t size = recvmsg(caller, &message, MSG_CMSG_CLOEXEC);

    /* The kernel reports an end of file if the caller sends and closes in the middle of our call.
     */
    if (size == 0) {
        message.msg_controllen = CMSG_LEN(sizeof(int));
        size = recvmsg(caller, &message, MSG_CMSG_CLOEXEC);
    }
    if (size < 0)
        return errno == EAGAIN ? -EAGAIN : -EBADMSG;
    if (rights[0].cmsg_level != SOL_SOCKET || rights[0].cmsg_type != SCM_RIGHTS)
        return claimed == secret && message.msg_flags & MSG_CTRUNC ? -EMFILE : -EBADMSG;
    memcpy(&file, &rights[1], sizeof(file));
    if (claimed == secret)
        return file;
    close(file);
    return -EBADMSG;
}

static int pass_on(int caller, int file, mark_region_fn on_region, void *context)
{
    struct ucred peer = {0};

    getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)});
    int error = peer.pid > 0 ? on_region(context, peer.pid, file) : 0;
    close(file);
    return error;
}

/* Closes the caller, or keeps it if its region is still to come. */
static int serve(struct mark_socket *inbox, struct mark_caller caller, mark_region_fn on_region,
                 void *context)
{
    int file = receive_region(caller.socket, inbox->secret);
    int error = file >= 0 ? pass_on(caller.socket, file, on_region, context) : 0;

    if (file == -EAGAIN && clock_now_ns() - caller.since_ns < SILENCE_NS) {
        inbox->callers.items[inbox->callers.count++] = caller;
        return 0;
    }
    inbox->missed += file == -EMFILE;
    close(caller.socket);
    return error;
}

int mark_socket_collect(struct mark_socket *inbox, mark_region_fn on_region, void *context)
{
    size_t waiting = inbox->callers.count;
    size_t accepted = 0;
    int error = vector_reserve(&inbox->callers, MAX_CALLERS);

    inbox->callers.count = 0;
    for (size_t i = 0; i < waiting; i++)
        error = serve(inbox, inbox->callers.items[i], on_region, context) ?: error;
    /* One at a time, so that a crowd of them needs no more descriptors than one. */
    for (; !error && inbox->callers.count < MAX_CALLERS && accepted <= inbox->backlog; accepted++) {
        int caller = accept4(inbox->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (caller < 0)
            break;
        error = serve(inbox, (struct mark_caller){caller, clock_now_ns()}, on_region, context);
    }
    /* The queue was full, so the kernel may have turned others away. */
    inbox->missed += accepted > inbox->backlog;
    return error;
}

void mark_socket_close(struct mark_socket *inbox)
{
    vector_for_each (caller, &inbox->callers)
        close(caller->socket);
    vector_free(&inbox->callers);
    if (inbox->listener >= 0)
        close(inbox->listener);
}
