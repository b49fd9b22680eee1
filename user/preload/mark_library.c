/*
 * libwhylat-mark.so: the marks of whylat/mark.h, for languages that cannot include a C header.
 * A span is two 64-bit words that the caller keeps from begin to end, on one thread.
 */
#include "whylat/mark.h"

#define EXPORTED __attribute__((visibility("default")))

_Static_assert(sizeof(struct whylat_span) == 16, "other languages rely on the size");

EXPORTED void whylat_mark_begin(struct whylat_span *span, const char *name)
{
    *span = whylat_begin(name);
}

EXPORTED void whylat_mark_end(struct whylat_span *span)
{
    whylat_end(span);
}

EXPORTED void whylat_mark_init(void)
{
    whylat_init();
}
