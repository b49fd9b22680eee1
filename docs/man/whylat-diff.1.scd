whylat-diff(1)

# NAME

whylat-diff - compare two recordings

# SYNOPSIS

*whylat diff* [_OPTION_...] _BEFORE_ _AFTER_

# DESCRIPTION

Sets two recordings side by side: percentiles and causes for *run*, *trace* and
*watch*, events by source for *count*, and each function's share for *profile*.
It also lists the settings and the tuning that differ between them.

The first line names the cause that changed most. Each figure has a range. A
difference is better or worse only if the two ranges do not overlap. Otherwise
it is noise, or unsure if it is large and rests on too few events.

# OPTIONS

*--also-before* _FILE_, *--also-after* _FILE_
	Another run of that set-up, whose figures widen its ranges. Each can be
	given many times.

*--threshold* _TIME_
	Compare the causes of the iterations above this. The default, and the
	least, is the lowest threshold that held throughout every run.

*--salvage*
	Read a damaged recording up to the damage, instead of refusing it.

*--json* _FILE_, *--csv* _FILE_, *--html* _FILE_
	Write the comparison, with its ranges, in that format; - is standard
	output.

*--overwrite*
	Allow one of these to replace a recording.

*--all-causes*
	List every cause, not only those that changed most.

# EXIT STATUS

0 whatever the differences, 1 if the files could not be read or compared, and 2
for a mistake on the command line.

# EXAMPLES

```
whylat diff before.wlr after.wlr
whylat diff a1.wlr b1.wlr --also-before a2.wlr --also-after b2.wlr
whylat diff before.wlr after.wlr --threshold 50us --json -
```

# SEE ALSO

*whylat*(1), *whylat-report*(1)
