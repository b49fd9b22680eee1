/*
 * One delay can lie in several incidents: a span and the one around it, or a span that was raised
 * while it hung and has now ended. The totals count it once.
 */
#pragma once

#include "base/map.h"
#include "model/report.h"

struct fresh_loss {
    struct map threads;
    struct cause_list causes;
    uint64_t swept_ns;
};

void fresh_loss_init(struct fresh_loss *loss);
/* Also forgets every incident, as it must when their text goes. It stays usable. */
void fresh_loss_free(struct fresh_loss *loss);

/*
 * Sets `fresh` to the outlier without the time that earlier ones of its thread had. Its causes last
 * until the next call. Returns 1 if this very iteration came before as open, 0, or -ENOMEM.
 */
int fresh_loss_of(struct fresh_loss *loss, uint32_t series, const struct outlier *outlier,
                  struct outlier *fresh);
