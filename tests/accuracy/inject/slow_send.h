/* Shared by slow_send.c and its filter. */
#pragma once

struct slow_send_order {
    unsigned long long not_before_ns;
    unsigned long long length_ns; /* 0 once the filter has taken the order */
    unsigned long long start_ns;
    unsigned long long end_ns;
};
