#pragma once

/* Elsewhere stores can pass each other, and before Linux 6.15 BPF has no cheap way to stop that. */
#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#define STORES_KEEP_ORDER 1
#else
#define STORES_KEEP_ORDER 0
#endif
