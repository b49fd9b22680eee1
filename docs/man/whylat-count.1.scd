whylat-count(1)

# NAME

whylat-count - count interrupts, syscalls and faults per process

# SYNOPSIS

*whylat count* [_OPTION_...] *--* _COMMAND_ [_ARGUMENT_...]

*whylat count* [_OPTION_...] *-p* _PID_ | *-a* | *--cpu* _LIST_ | *--cgroup* _PATH_

*whylat count --calibrate*

# DESCRIPTION

Counts how often each process left user mode, and for what: hardware interrupts
by source and by the mode that they hit, softirqs, syscalls by name, page faults,
context switches and other traps. With a PMU it adds user instructions and cycles.
The kernel keeps the counts; nothing leaves it per event.

A command is counted from its exec to its exit, with its threads and children.
Its output and status pass through, and the report goes to stderr. The last line
says whether the counts are exact.

# TARGETS

*-p*, *--pid* _PID_
	A running process, its threads, and the children that it starts from now on.

*-a*, *--all*
	Every process. On a terminal, and without *-I*, this is a live view: *i*, *o*,
	*s*, *f*, *w* and *c* choose the order, and *q* ends it with the report.

*-C*, *--cpu* _LIST_
	Whatever runs on these CPUs.

*--cgroup* _PATH_
	A version 2 cgroup and those below it, absolute or from /sys/fs/cgroup.

*--user* _USER_
	Run the command as _USER_. The default is whoever called sudo.

With *-a*, *--cpu* or *--cgroup*, a command only sets how long the count lasts.

# OPTIONS

*-D*, *--duration* _TIME_
	Stop after this long; a bare number is in seconds. A command gets SIGTERM.

*-I*, *--interval* _TIME_
	Also report every _TIME_, as in 1s; at least 10ms.

*--time*
	Measure how long the events took. Nested time counts for the inner event.

*--per-thread*
	Keep each thread apart.

*--no-syscalls*
	Leave syscalls out. Their hook slows every syscall of the host.

*--verify*
	Reconcile the host's interrupts with /proc/interrupts, by row and CPU.

*--calibrate*
	Measure the instructions that this PMU adds for each interrupt and fault,
	print the residual on a loop of known length, and use the result.

*--overcount* _I_,_F_
	Use the figures of an earlier *--calibrate*. The default is 1,1 on x86-64
	and 0,0 on arm64.

*--table-size* _N_
	Room for _N_ pairs of a live thread and an event, and for a quarter as many
	threads. The default is 8192 a CPU, from 65536 to 1048576.

*--per-process*
	Break each process down by source and name.

*--sort* _KEY_
	Order processes by interrupts, softirqs, syscalls, faults, switches or cpu.

*--top* _N_
	Show _N_ lines of each list; 0 shows all. JSON and CSV are never cut.

*--json* _FILE_, *--csv* _FILE_, *--html* _FILE_
	Write the report in this format too. With - for standard output, a
	command's own output goes to stderr.

*--record* _FILE_
	Save the counts for *whylat-report*(1).

*--overwrite*
	Allow an existing recording to be replaced.

# EXIT STATUS

A command's own status; 126 or 127 if it could not be run. Otherwise 0, 1 for a
failure, or 2 for a usage error. Inexact counts are no failure.

# EXAMPLES

```
sudo whylat count -- make -j8
sudo whylat count -p 4411 -D 10 --time --per-thread
sudo whylat count -a -D 5 --verify
sudo whylat count --cgroup system.slice -I 1s --csv counts.csv
```

# SEE ALSO

*whylat*(1), *whylat-watch*(1), *whylat-report*(1), *perf-stat*(1)
