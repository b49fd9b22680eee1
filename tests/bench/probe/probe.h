#pragma once

enum bracket {
    BRACKET_ENTRY,
    BRACKET_EXIT,
    BRACKET_COUNT
};

#define BRACKET_LONGEST_NS 20000
