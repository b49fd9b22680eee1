/* The steps of perftest's handshake. In each exchange the client speaks first. */
#pragma once

#include "loop/engines/perftest/perftest_link.h"

/* From a connected link to a connected queue pair, which it opens too. */
int perftest_handshake(struct perftest_link *link, struct verbs_end *end);
/* One exchange of keys, which perftest uses to keep the two ends in step. */
int perftest_barrier(struct perftest_link *link, struct verbs_end *end);
/* Its two halves, for a caller that has other things to watch in between. */
int perftest_send_keys(struct perftest_link *link, const struct verbs_end *end);
int perftest_receive_keys(struct perftest_link *link, struct verbs_end *end);
