/*
 * The stages of a work request, which follow its post call. Each is a span of the thread that took
 * the completion, and has the request's start as its address. One of KIND_FABRIC hides what hit
 * the thread meanwhile. One of KIND_CODE gets the time that no event claims.
 */
#pragma once

/* KIND_FABRIC. A later poll still found no completion. */
#define STAGE_FABRIC "NIC or wire"
#define STAGE_REPLY "NIC, wire or the untraced peer"
/* KIND_FABRIC, and no cause: that thread's events are not in the evidence. */
#define STAGE_OTHER_THREAD "on the thread that posted"

/* KIND_CODE. From the last poll that found nothing. */
#define STAGE_NOT_POLLING "not polling"
/* KIND_CODE. From an unsignalled request to the next signalled one. */
#define STAGE_UNASKED "no completion asked for"
/* KIND_CODE, and no cause: the completion may have come at any time of it. */
#define STAGE_AWAITS_EVENT "waiting for a completion event"
