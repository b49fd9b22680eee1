/* The instructions that get a probe, and the files that hold them. */
#pragma once

#include <limits.h>
#include <sys/stat.h>

#include "sources/probes/call_pairing.h"
#include "sources/probes/uprobes.h"
#include "symbols/code_file.h"

struct probe_file {
    struct code_file code;
    struct stat status;
    bool is_wide; /* its probes are in every process that maps it, not added to each of ours */
    bool has_landings;
    char name[PATH_MAX];
};

struct probe_site {
    struct probe_file *file;
    struct probe_place place;
    struct site_roles roles;
    struct site_plan plan;
    uint64_t address;
    uint32_t number;
    int label_size; /* of a number, in bytes; negative if it has a sign */
    bool is_emulated;
};

/* Zeroed means empty. Files and sites never move. */
struct probe_sites {
    VECTOR(struct probe_file *) files;
    VECTOR(struct probe_site *) list;
};

/* These find or add, and log nothing. The errors of a file are those of code_file_open. */
int probe_sites_file(struct probe_sites *sites, const char *path, struct probe_file **file);
/* -E2BIG beyond CALLS_MAX_SITES; -EILSEQ where there is no instruction that takes a probe. */
int probe_sites_at(struct probe_sites *sites, struct probe_file *file, uint64_t address,
                   struct probe_site **site);
/* The site for a return address. -EILSEQ unless that is certain to follow a call. */
int probe_sites_after_call(struct probe_sites *sites, struct probe_file *file, uint64_t address,
                           struct probe_site **site);
void probe_sites_free(struct probe_sites *sites);
