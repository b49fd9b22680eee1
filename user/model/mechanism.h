/*
 * What exactly acted, within a kind. Code that decides reads this, and never a span's text.
 * The numbers are in recordings: only append.
 */
#pragma once

enum mechanism {
    MECHANISM_NONE,
    MECHANISM_COUNT
};
