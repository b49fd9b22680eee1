whylat-report(1)

# NAME

whylat-report - read recordings

# SYNOPSIS

*whylat report* [_OPTION_...] _FILE_...

# DESCRIPTION

Gives the report of a recording that *--record* made, with the verdicts of the
live run. It needs no privilege, no BPF and none of the measured programs.
_FILE_ may be - for standard input.

Several recordings of *run*, *trace* or *watch* give a ranking of their hosts by
the time that each lost in a second, with its causes. A file that cannot be read
is named and left out. The recordings of one MPI job's nodes give that job's report.

A recording that was cut short is read up to its last whole chunk, with a
warning.

# OPTIONS

## Which outliers

A narrowed report says so in its headline, and gives the time that it covers.
The latency figures always cover the whole run.

*--outlier* _N_
	Print the timeline of iteration _N_, the number after # in a report. Each
	thread numbers its own iterations, so there may be several.

*--worst* _N_
	Print the timelines of the _N_ worst outliers.

*--from* _TIME_, *--to* _TIME_
	Only those in this part of the run. _TIME_ counts from the first
	iteration, as in 2.5s; a bare number is in seconds. @ and a number is an
	instant of the recorded clock, such as a start\_ns of the JSON.

*--cause* _WHAT_
	Only those with a part for one of these kinds, as in timer,ipi. A word
	that is no kind is looked for in the culprits' names, as in kworker.
	unexplained keeps those of which more than a tenth has no cause.

*--threshold* _TIME_
	Only those above this, which must not be below the recording's own.

## The file

*--info*
	Check every chunk, and print the index, the settings and the host facts.

*--salvage*
	Read a damaged recording up to the damage, instead of refusing it.

## Output

In a _FILE_, %h is this host's name and %p the pid; - is standard output, and
moves the text to standard error.

*--json* _FILE_, *--csv* _FILE_, *--html* _FILE_
	Write the report in that format.

*--perfetto* _FILE_
	Write a trace for the Perfetto viewer, with both hosts on one clock.

*--folded* _FILE_
	Write a profile's stacks for flame graph tools.

*--overwrite*
	Allow one of these to replace a recording.

*--top* _N_
	List the _N_ worst outliers of each result. The totals always cover all.
	The default is that of the live run.

*--all-causes*
	List every cause, not only the largest.

*--fail-above* _FIGURE_=_TIME_[,...]
	Exit with status 3 if a figure of any result is above its limit, as in
	p99.9=20us,max=1ms. _FIGURE_ is min, median, mean, stddev, max, or p0 to
	p100. A recording without iterations meets no limit.

# EXIT STATUS

0 if all is well, 1 if a file could not be read or written, 2 for a mistake on
the command line, and 3 if a limit of *--fail-above* was exceeded.

# ENVIRONMENT

*TMPDIR*
	Where a recording that comes through a pipe is kept while it is read.

# EXAMPLES

```
whylat report run.wlr
whylat report run.wlr --outlier 418207
whylat report run.wlr --from 10s --to 20s --cause preempt
whylat report run.wlr --html run.html --perfetto run.pftrace
whylat report node*.wlr --fail-above p99.9=20us
```

# SEE ALSO

*whylat*(1), *whylat-diff*(1), *whylat-run*(1)
