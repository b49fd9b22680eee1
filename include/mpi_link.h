/* What a rank and the collector of its node say to each other, on a local socket. */
#pragma once

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

/* The name of the abstract socket. A '!' before it means that the job has a budget to meet. */
#define MPI_LINK_VARIABLE "WHYLAT_MPI"

enum mpi_message_type {
    MPI_SAYS_HELLO,     /* with the rank's region; the answer comes once it is traced */
    MPI_SAYS_FINISH,    /* one rank of the node gets the recording with its answer */
    MPI_SAYS_RECORDING, /* rank 0 passes on that of each node, and gets no answer */
    MPI_SAYS_REPORT,    /* the answer's value is an enum mpi_outcome */
    MPI_SAYS_DISCARD,   /* the report is made, so the node's recording can go */
};

enum mpi_outcome {
    MPI_REPORT_FAILED,
    MPI_REPORT_MADE,
    MPI_REPORT_OVER_BUDGET,
};

struct mpi_message {
    uint32_t type;
    uint32_t value;
};

static inline socklen_t mpi_link_address(const char *name, struct sockaddr_un *address)
{
    size_t length = MIN(strlen(name), sizeof(address->sun_path) - 1);

    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(address->sun_path + 1, name, length);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
}

/* `file` may be -1. */
static inline bool mpi_link_send(int socket, struct mpi_message message, int file)
{
    struct cmsghdr rights[2] = {
        {.cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
    const struct msghdr header = {.msg_iov = &(struct iovec){&message, sizeof(message)},
                                  .msg_iovlen = 1,
                                  .msg_control = file < 0 ? NULL : rights,
                                  .msg_controllen = file < 0 ? 0 : CMSG_SPACE(sizeof(int))};

    memcpy(&rights[1], &file, sizeof(file));
    return TEMP_FAILURE_RETRY(sendmsg(socket, &header, MSG_NOSIGNAL)) == sizeof(message);
}

/* False once the other end has gone, or after the timeout. `file` is -1 if none came. */
static inline bool mpi_link_receive(int socket, int timeout_s, struct mpi_message *message,
                                    int *file)
{
    struct cmsghdr rights[2] = {0};
    struct msghdr header = {.msg_iov = &(struct iovec){message, sizeof(*message)},
                            .msg_iovlen = 1,
                            .msg_control = rights,
                            .msg_controllen = CMSG_LEN(sizeof(int))};
    struct pollfd waiter = {.fd = socket, .events = POLLIN};
    struct timespec start;
    struct timespec now;

    *file = -1;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do
        clock_gettime(CLOCK_MONOTONIC, &now);
    while (now.tv_sec - start.tv_sec < timeout_s && poll(&waiter, 1, 1000) <= 0);
    ssize_t size = recvmsg(socket, &header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);

    if (size > 0 && rights[0].cmsg_level == SOL_SOCKET && rights[0].cmsg_type == SCM_RIGHTS)
        memcpy(file, &rights[1], sizeof(*file));
    return size == sizeof(*message);
}
