/* Kernel types that only the span tracer reads. */
#pragma once

#include "iterators.h"
#include "task.h"

#define MAX_RT_PRIO 100
#define JOBCTL_STOP_SIGMASK 0xffff
#define JOBCTL_TRAP_FREEZE (1UL << 23)
#define TLB_REMOTE_SHOOTDOWN 1
#define TLB_REMOTE_SEND_IPI 4

struct irqaction {
    const char *name;
} KERNEL_TYPE;

struct hrtimer_clock_base {
    __s64 offset;
} KERNEL_TYPE;

struct hrtimer {
    struct {
        __s64 expires;
    } node;
    __s64 _softexpires;
    struct hrtimer_clock_base *base;
    void *function;
    __u8 is_soft;
} KERNEL_TYPE;

struct timer_list {
    void *function;
} KERNEL_TYPE;

struct work_struct {
    void *func;
} KERNEL_TYPE;

struct kthread {
    void *data;
    char *full_name;
} KERNEL_TYPE;

struct worker {
    void *current_func;
} KERNEL_TYPE;

struct qstr {
    const unsigned char *name;
} KERNEL_TYPE;

struct dentry {
    struct qstr d_name;
} KERNEL_TYPE;

struct path {
    struct dentry *dentry;
} KERNEL_TYPE;

struct inode {
    unsigned short i_mode;
} KERNEL_TYPE;

struct file {
    struct path f_path;
    struct inode *f_inode;
    void *private_data;
} KERNEL_TYPE;

struct maple_tree {
    void *ma_root;
} KERNEL_TYPE;

struct seqcount {
    unsigned int sequence;
} KERNEL_TYPE;

struct rb_node {
    struct rb_node *rb_right;
    struct rb_node *rb_left;
} KERNEL_TYPE;

struct rb_root {
    struct rb_node *rb_node;
} KERNEL_TYPE;

struct mm_struct {
    struct rb_root mm_rb; /* before Linux 6.1, as is vm_rb */
    struct seqcount write_protect_seq;
    struct maple_tree mm_mt;
    unsigned long start_brk;
    unsigned long brk;
    unsigned long start_stack;
} KERNEL_TYPE;

struct vm_area_struct {
    unsigned long vm_start;
    unsigned long vm_end;
    struct mm_struct *vm_mm;
    struct file *vm_file;
    struct rb_node vm_rb;
} KERNEL_TYPE;

struct k_sigaction {
    struct {
        void *sa_handler;
    } sa;
} KERNEL_TYPE;

struct signal_struct {
    struct {
        int counter;
    } live;
} KERNEL_TYPE;

struct task_struct___family {
    struct task_struct *parent;
    struct signal_struct *signal;
} KERNEL_TYPE;
