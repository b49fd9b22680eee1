#pragma once

/* Our function of that name, if we export one in place of a verbs library's; else NULL. */
void *export_named(const char *name);
