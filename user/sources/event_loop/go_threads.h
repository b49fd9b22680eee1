/* Go's scheduler puts any goroutine on any thread, so its threads wait in a way of their own. */
#pragma once

#include "base/map.h"

enum go_thread {
    GO_NOT,
    GO_WORKER,
    GO_MONITOR, /* sysmon, which only naps and watches the others */
};

/* `programs` is a cache: start with it zeroed, and free it with map_free. */
enum go_thread go_thread_of(struct map *programs, uint32_t pid, uint32_t tid);
