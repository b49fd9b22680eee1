/*
 * The host's RDMA libraries. The portable build loads them at their first use, so that it also
 * starts on a host that has none. Ask here before a job's first call into one.
 */
#pragma once

#define RDMA_VERBS_LIBRARY "libibverbs.so.1"
#define RDMA_CM_LIBRARY "librdmacm.so.1"

/* NULL if the library loads. Otherwise the cause and the fix, valid until the next call. */
const char *rdma_library_missing(const char *library);
