#pragma once

/*
 * The default version of a function in the first library after this one that has it, or NULL.
 * Unlike dlsym(RTLD_NEXT), it sees libraries that were loaded with RTLD_LOCAL, leaves dlerror()
 * alone, and can find dlsym itself.
 */
void *symbol_next(const char *name);
