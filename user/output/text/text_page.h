/* What the parts of the text report share. */
#pragma once

#include "output/text/report_text.h"

struct text_page {
    FILE *out;
    const struct report *report;
    const struct text_options *options;
    int place_width;
};

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_WARNING,
    STYLE_ADVICE
};

struct text_page text_page_of(FILE *out, const struct report *report,
                              const struct text_options *options);
void text_print(const struct text_page *page, enum style style, const char *format, ...)
    PRINTF_LIKE(3);

struct description {
    char text[512];
};

struct place {
    char text[64];
};

/* These three are printable. A place is "local", or a peer's name. */
struct place text_place(const struct report *report, unsigned participant);
struct description text_culprit(const struct culprit *culprit, uint64_t address);
/* "memcpy+0x1c<libc.so.6>" */
struct description text_sample(const struct sample *sample);

/* The first row of the table of causes; zeroed if there is none. */
struct cause_total text_largest_cause(const struct report *report, const struct result *result);
void text_write_causes(const struct text_page *page, const struct result *result);
void text_write_outlier(const struct text_page *page, const struct result *result,
                        const struct outlier *outlier, const char *title);
void text_write_job(const struct text_page *page);
void text_write_foot(const struct text_page *page);
