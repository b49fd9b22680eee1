/* The kernel takes tens of milliseconds to close a probe. This does it beside the collector. */
#pragma once

struct link_closer;

struct link_closer *link_closer_new(void);
/* Takes the descriptor over. */
void link_closer_add(struct link_closer *closer, int fd);
/* These two return when all are closed. */
void link_closer_wait(struct link_closer *closer);
void link_closer_free(struct link_closer *closer);
