/*
 * Finds the bad hosts, ports and links among a mesh's pairs. The fabric is judged by what is left
 * of a pair's time without its hosts', and everything against what is usual in this mesh.
 */
#pragma once

#include "model/mesh.h"

/* Replaces the suspects and `usual_ns`. Returns 0 or -ENOMEM. */
int suspects_find(struct mesh *mesh);
