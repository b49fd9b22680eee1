/* The libraries that whylat has the dynamic linker load into a command. */
#pragma once

/*
 * Gives "LD_PRELOAD=...", for free(): libwhylat-NAME.so, and then what the user preloads. Logs
 * why if it cannot.
 */
int preload_variable(const char *name, char **variable);
