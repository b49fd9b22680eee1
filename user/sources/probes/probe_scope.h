/*
 * Keeps the sites attached in a process and its descendants, present and future.
 *
 * A file that only they run is probed in every process, so that a new child has the probes from its
 * first instruction. A file that others run too, such as libc, is probed in one process after the
 * other, so that no stranger is slowed down; a new child then runs without probes for a moment.
 */
#pragma once

#include "sources/probes/link_closer.h"
#include "sources/probes/probe_sites.h"

struct scope_hooks {
    void *context;
    /* The process itself, and each descendant that it has already. 0 or a negative errno. */
    int (*on_process)(void *context, pid_t pid);
    /* The process has been without some probes for a while. */
    int (*on_gap)(void *context, pid_t pid);
};

struct probe_scope;

/* The arguments must outlast it. NULL when out of memory. */
struct probe_scope *probe_scope_new(struct uprobes *probes, struct probe_sites *sites,
                                    struct link_closer *closer, const struct scope_hooks *hooks);
/* The programs' code is restored once the closer has finished. */
void probe_scope_free(struct probe_scope *scope);

/* Before probe_scope_attach. The process may be about to exec. These two log their failures. */
int probe_scope_add(struct probe_scope *scope, pid_t pid);
int probe_scope_attach(struct probe_scope *scope);
/* Takes a record of an enum task_change. Returns 0 or a negative errno. */
int probe_scope_note(struct probe_scope *scope, const struct call_record *record);
/* After each drain: probes new children, and mends what the exit of a thread has removed. */
int probe_scope_update(struct probe_scope *scope);
/* Probes a return address of a process if it can. Gives since when, or UINT64_MAX. */
uint64_t probe_scope_watch_return(struct probe_scope *scope, pid_t pid, uint64_t address);

/* Logs why a site could not be attached, and yields the error. */
int probe_explain_attach(int error, const char *what);
