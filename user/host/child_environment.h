/*
 * In a program with file capabilities, the C library takes LD_LIBRARY_PATH, LD_PRELOAD, TMPDIR and
 * others out of the environment. That guards whylat. A command has no capabilities, and needs them.
 */
#pragma once

/* As getenv, for the environment that a command will get. Never load or open files by it. */
const char *child_environment_get(const char *name);

/* Puts them back. Call it only in the child, when nothing but the exec is left to do. */
void child_environment_restore(void);
