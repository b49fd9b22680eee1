/*
 * BPF ring buffers in an array of maps, made after loading so that only traced CPUs cost memory.
 * Programs submit with BPF_RB_NO_WAKEUP and user space polls. The inner map's template needs no
 * particular size.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct rings;

/* Returns 0, or a negative errno that ends the drain. */
typedef int (*rings_record_fn)(void *context, const void *record, size_t size);

struct rings *rings_new(int array_of_maps_fd);
/* Adds `count` rings of `bytes` (rounded up to a power of two) at these indices of the array. */
int rings_add(struct rings *rings, const uint32_t *indices, size_t count, size_t bytes);
/* Takes at most one ring's worth from each, so a busy ring can't hold it. Returns the records. */
long rings_drain(struct rings *rings, rings_record_fn on_record, void *context);
/* Of the fullest ring, at the last drain. */
unsigned rings_fill_percent(const struct rings *rings);
void rings_free(struct rings *rings);

/* A size that holds a burst when CPUs are few, and bounds the total when they are many. */
size_t rings_default_bytes(size_t ring_count);
