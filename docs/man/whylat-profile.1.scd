whylat-profile(1)

# NAME

whylat-profile - make a histogram of sampled instruction addresses

# SYNOPSIS

*whylat profile* [_OPTION_...] *--* _COMMAND_ [_ARGUMENT_...]

*whylat profile* [_OPTION_...] *-p* _PID_

*whylat profile* [_OPTION_...] *--cpu* _LIST_

# DESCRIPTION

Samples where a command, a process or some CPUs execute, and names each address.
Threads and children that start meanwhile are included. The report comes when
the target ends, after *--duration*, or on Ctrl-C. It always states the event
and precision obtained, and any multiplexing, throttling and lost samples.

An address outside every symbol reads object+offset. Where the instructions
of one basic block get counts too uneven for chance, the report names the likely
reason: aliasing, skid or shadow.

Each sample is an interrupt on the target's CPU.

# OPTIONS

*-p*, *--pid* _PID_
	Sample a running process. It is never signalled.

*--user* _USER_
	Run the command as _USER_. The default is whoever called *sudo*(8).

*--cpu* _LIST_, *-a*, *--all*
	Sample whatever runs on these CPUs, or on all. A command then only sets
	how long.

*-D*, *--duration* _TIME_
	Stop after this long; a bare number is in seconds. A command that still
	runs then gets SIGTERM.

## Events

*-e*, *--event* _EVENT_
	Up to 8, repeated or joined by commas. The default is cycles, else
	cpu-clock. An event is one of perf's generic names, a name from sysfs or
	libpfm4, PMU/TERMS/, rNNN, or a watchpoint
	mem:ADDRESS[/LENGTH][:rw|w|x]. The modifiers u, k, h, p, P, G, H, I and
	D mean what they do in *perf-list*(1). A precision that the host lacks is
	lowered to the best that it has.

*-c*, *--period* _N_
	Sample about one event in _N_. For a clock, _N_ is in nanoseconds.

*-F*, *--rate* _HZ_
	Take about _HZ_ samples a second. The default is 4000, or 1000 with
	stacks; software events and watchpoints default to every event.

*--fixed-period*
	Do not vary the period. It may then lock onto a loop.

*--mem*, *--min-latency* _CYCLES_
	Sample loads that took at least _CYCLES_ (default 30), with the level of
	memory that served them. This needs Intel's PEBS or AMD's IBS, and has not
	been run on either.

*-g*, *--stacks*
	Record callers. Frame pointers are needed only beyond the innermost 8 KiB
	of a stack.

*--no-counters*
	Do not count cycles, instructions and stalls beside the sampling.

*--ring-size* _BYTES_
	The size of each CPU's buffer of samples.

## Tables

*--by* _LIST_
	Any of address, function, object, line, process and data. The default is
	address,function; with CPUs also process; with *--mem* address,data.

*--rows* _N_
	The rows of each table in the text (default 15).

*--annotate*[=_N_]
	Disassemble the _N_ hottest functions (default 3), with counts.

## Output

A _FILE_ of *-* is standard output; the command's own output then goes to
standard error.

*--json* _FILE_, *--csv* _FILE_, *--html* _FILE_
	Write the report in that format.

*--folded* _FILE_
	Write stacks for flame graph tools. It implies *-g*.

*--record* _FILE_
	Save the result, with its names, for *whylat-report*(1).

*--overwrite*
	Allow an existing recording to be replaced.

# EXIT STATUS

The command's own status if that is not 0, and otherwise as in *whylat*(1).

# ENVIRONMENT

*WHYLAT_DEBUG_DIR*
	A folder whose .build-id is searched for debug files before that of
	/usr/lib/debug.

# EXAMPLES

```
sudo whylat profile -- ./server --port 9000
sudo whylat profile -p 4411 -D 10s --by function,line --annotate
sudo whylat profile --cpu 3 --folded stacks.txt
sudo whylat profile -e page-faults --by address,data -- ./server
```

# SEE ALSO

*whylat*(1), *whylat-run*(1), *whylat-report*(1), *perf-list*(1)
