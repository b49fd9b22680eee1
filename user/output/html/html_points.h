/* What the page keeps of the outliers that the report does not. */
#pragma once

#include "output/html/culprit_index.h"
#include "output/html/report_html.h"

/* A page holds this many causes for each point that it may hold. */
#define CAUSES_A_POINT 4
/* Of the timelines in a page; see outlier_weight. */
#define HTML_MAX_WEIGHT 100000
/* No report of many gets fewer points, or less weight. */
#define HTML_LEAST_SHARE 1000

struct point_cause {
    uint64_t ns;
    int culprit;
};

/* An outlier without its timeline. */
struct point {
    int64_t iteration;
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t excess_ns;
    uint64_t unexplained_ns;
    const char *label;
    struct point_cause *causes; /* largest first */
    uint32_t cause_count;
    uint32_t series;
    uint32_t tid;
    uint8_t state;
    bool incomplete;
};

/* An outlier with its timeline. Every top cause gets as many as any other. */
struct example {
    struct outlier outlier;
    uint32_t series;
    uint32_t ordinal; /* among the outliers of its series and top cause */
};

struct html_points {
    VECTOR(struct point) heap; /* the least excess first; once closed, by series and worst first */
    uint64_t dropped_ns;       /* the greatest excess that has found no room */
    size_t cause_count;
    struct culprit_index culprits;
    VECTOR(struct example) examples; /* once closed, by series */
    struct map example_counts;
    uint32_t example_quota;
    size_t example_weight;
    size_t point_limit;
    size_t weight_limit;
    int error;
};

/* Without its causes. */
struct point point_of(const struct outlier *outlier, uint32_t series);
/* What an outlier in full adds to the page, in spans or their like. */
size_t outlier_weight(const struct outlier *outlier);
