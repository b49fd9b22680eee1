/* What a count says about itself: its target, and what it could not see. */
#pragma once

#include "commands/count/counting.h"

const char *count_headline(const struct counting_options *options, struct names *names);
/* Call it once the counter has stopped. */
int count_send_facts(const struct feed *feed, const struct count_result *result,
                     struct counter_session *counter);
