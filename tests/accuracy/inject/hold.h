/* Shared by hold.c and its BPF programs. */
#pragma once

struct hold_order {
    unsigned long long cpu;
    unsigned long long not_before_ns;
    unsigned long long length_ns; /* 0 once a program has taken the order */
    unsigned long long start_ns;
    unsigned long long end_ns;
};
