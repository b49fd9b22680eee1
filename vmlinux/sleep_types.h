/* Kernel types that tell what a thread slept on: files, sockets, disks and limits. */
#pragma once

#include "span_types.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_NOLOAD 0x400
#define S_IFMT 0170000
#define S_IFSOCK 0140000
#define S_IFREG 0100000
#define S_IFBLK 0060000
#define S_IFIFO 0010000
#define AF_UNIX 1
#define AF_INET 2
#define AF_INET6 10
#define IPPROTO_TCP 6
#define TCP_LISTEN 10
#define TCP_NAGLE_OFF 1
#define NET_RX_SOFTIRQ 3
#define REQ_OP_MASK 0xff
#define REQ_OP_FLUSH 2

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
} KERNEL_TYPE;

struct files_struct {
    struct fdtable *fdt;
} KERNEL_TYPE;

struct task_struct___sleep {
    struct files_struct *files;
    unsigned int in_iowait : 1;
    unsigned long nivcsw;
    __u64 self_exec_id;
} KERNEL_TYPE;

struct in6_addr {
    __u8 bytes[16];
};

struct sock_common {
    __be32 skc_daddr;
    __be16 skc_dport;
    unsigned short skc_family;
    unsigned char skc_state;
    struct in6_addr skc_v6_daddr;
} KERNEL_TYPE;

struct sock {
    struct sock_common __sk_common;
    struct {
        int counter;
    } sk_drops;
    __u16 sk_protocol;
    __u32 sk_max_ack_backlog;
} KERNEL_TYPE;

struct socket {
    struct sock *sk;
} KERNEL_TYPE;

struct unix_sock {
    void *addr;
} KERNEL_TYPE;

struct tcp_sock {
    __u32 snd_nxt;
    __u32 snd_una;
    __u32 snd_wnd;
    __u32 write_seq;
    __u32 mss_cache;
    __u32 total_retrans;
    __u32 rcv_ooopack;
    __u64 first_tx_mstamp;
    __u8 nonagle : 4;
} KERNEL_TYPE;

struct sk_buff {
    void *dev;
} KERNEL_TYPE;

struct list_head {
    struct list_head *next;
    struct list_head *prev;
} KERNEL_TYPE;

struct eventpoll {
    struct list_head rdllist;
    struct {
        struct rb_root rb_root;
    } rbr;
} KERNEL_TYPE;

struct epitem {
    struct rb_node rbn;
    struct list_head rdllink;
    struct {
        struct file *file;
    } ffd;
} KERNEL_TYPE;

struct address_space {
    struct inode *host;
} KERNEL_TYPE;

struct page {
    struct address_space *mapping;
} KERNEL_TYPE;

struct bio_vec {
    struct page *bv_page;
} KERNEL_TYPE;

struct blkcg_gq {
    struct cgroup_subsys_state *blkcg; /* a struct blkcg begins with its state */
} KERNEL_TYPE;

struct bio {
    struct bio_vec *bi_io_vec;
    struct blkcg_gq *bi_blkg;
} KERNEL_TYPE;

struct gendisk {
    char disk_name[32];
} KERNEL_TYPE;

struct request_queue {
    struct gendisk *disk;
} KERNEL_TYPE;

struct request {
    struct request_queue *q;
    struct gendisk *rq_disk; /* before Linux 5.17 */
    unsigned int cmd_flags;
    struct bio *bio;
    __u64 start_time_ns;
} KERNEL_TYPE;

enum cgroup_subsys_id {
    memory_cgrp_id,
};

struct css_set___controllers {
    struct cgroup_subsys_state *subsys[1];
} KERNEL_TYPE;

struct mem_cgroup {
    struct cgroup_subsys_state css;
    struct {
        struct {
            __u64 counter;
        } usage;
        unsigned long high;
    } memory;
} KERNEL_TYPE;
