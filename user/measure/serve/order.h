/* One pair of a mesh: the settings as they travel, and the run that a server makes of them. */
#pragma once

#include "measure/serve/serve.h"
#include "peer/channel.h"

/* Without its host. The engine must be chosen. */
struct order order_of(const struct run_settings *settings, bool trace);
/* A flag of the engine that no order can carry, such as a device's name; or NULL. */
const char *order_left_out(const struct run_settings *settings);
/* Keeps `channel` alive meanwhile, and stops once its other end has gone. */
void order_carry_out(const struct order *order, const struct serve_options *server,
                     struct channel *channel, struct summary *summary);
