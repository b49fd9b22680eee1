#pragma once

/* A symbol as its author wrote it: demangled, and without a version. To be freed; may be NULL. */
char *demangle(const char *symbol);
