/* The engines that --transport chooses from. Other code asks an engine's flags, never its name. */
#pragma once

#include "loop/engine.h"

enum engine_flag {
    ENGINE_HAS_OPERATIONS = 1 << 0, /* --op */
    ENGINE_HAS_SIZES = 1 << 1,      /* -s and -a */
    ENGINE_ONE_HOST = 1 << 2,       /* its two ends must be on one host */
    ENGINE_ALONE = 1 << 3,          /* it has no other end */
    ENGINE_NEVER_PAUSES = 1 << 4,   /* no --interval: an iteration is one read of the clock */
    ENGINE_ALWAYS_PAUSES = 1 << 5,  /* --interval has a default */
};

/* What an engine can tell before its end has a process. */
struct engine_preference {
    int numa_node;            /* of its device; -1 for any */
    enum operation operation; /* without --op */
};

struct engine_type {
    const char *name;
    const char *doc;        /* a few words for --help */
    unsigned flags;         /* enum engine_flag */
    uint64_t message_bytes; /* without ENGINE_HAS_SIZES */
    const struct engine_ops *ops;

    /* The rest is optional. */
    const struct engine_ops *perftest_ops; /* with perftest as the peer */
    const struct engine_option_set *options;
    bool (*is_ready)(void); /* whether this host has what it needs */
    void (*prefer)(const struct engine_options *options, struct engine_preference *preference);
    /* Turns a loop's settings into those of its --load flow, whose engine can flood. */
    void (*choose_load)(struct run_settings *settings);
    /* Lets it replace a first engine that is not ready. The report then gets this note. */
    const char *fallback_note;
};

/* What the flags ask of the engine. */
struct engine_needs {
    unsigned flags;
    uint64_t message_bytes;
    const struct engine_option_set *options;
    bool perftest;
    bool two_hosts;
};

/* Returns NULL past the last. An engine's number crosses the network. */
const struct engine_type *engine_by_number(uint64_t number);
uint64_t engine_number(const struct engine_type *type);

bool engine_meets(const struct engine_type *type, const struct engine_needs *needs);
/*
 * The engine of a run without --transport: the first that meets the needs, or a fallback if that
 * one is not ready. Returns NULL if none meets them.
 */
const struct engine_type *engine_choose(const struct engine_needs *needs);
/* Sets the engine, and the message size if the engine has only one. */
void engine_adopt(struct run_settings *settings, const struct engine_type *type);
struct engine_preference engine_preference_of(const struct engine_options *options);
