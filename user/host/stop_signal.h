/* Ctrl-C, SIGTERM and SIGHUP ask for the report of what was measured so far. */
#pragma once

/* The signals then interrupt blocking calls; the third one kills the process. */
void stop_signal_install(void);
/* The signal that asked to stop, or 0. */
int stop_signal_received(void);
