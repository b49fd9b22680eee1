whylat-trace(1)

# NAME

whylat-trace - explain the outliers of any program

# SYNOPSIS

*whylat trace* [_OPTION_...] *--* _COMMAND_ [_ARGUMENT_...]

*whylat trace* [_OPTION_...] *-p* _PID_

_LAUNCHER_ *whylat trace --mpi* [_OPTION_...] *--* _COMMAND_ [_ARGUMENT_...]

# DESCRIPTION

Times stretches of a program, and says why the slow ones were slow. There is one
result for each event loop, marked name or function, over all threads.

Without marks, an iteration is a thread's turn from one wait for work to the next.
Waits inside it are followed to their roots, and slow code is named.

A program can mark its stretches with a header, and links nothing:

```
#include <whylat/mark.h>

struct whylat_span span = whylat_begin("order");
handle(order);
whylat_end(&span);
```

The marks of the process and of all its descendants are read. They are off until
whylat comes, and go off again when it ends or is killed.

The report comes when the process ends, after *--duration*, or on Ctrl-C.

# OPTIONS

*-p*, *--pid* _PID_
	Measure a running process. It is never signalled.

*--user* _USER_
	Run the command as _USER_, a name or a number. The default is whoever
	called *sudo*(8); *--user root* keeps root.

*--event-loop*
	Time the turns of each thread, also if the program has marks.

*--waits-in* _SYSCALLS_
	The same, with the wait for work in one of these, as in epoll_wait,futex.

*-f*, *--function* [_OBJECT_:]_SYMBOL_
	Time each call of a function with uprobes, instead of reading marks.
	_OBJECT_ is a path, or the short name of a library or program; the default
	is the program itself. Child processes are probed too. The report states
	what the probes cost on this host.

*--usdt* [_OBJECT_:]_PROVIDER_:_BEGIN_,_END_
	Time the stretch from one USDT probe to the other, on the same thread.
	Without _OBJECT_, the program and its libraries are searched. A wrong name
	lists the probes that there are. Up to 64 functions and pairs may be given.

*--mpi*
	Under *mpirun* or *srun*: time the MPI calls of the whole job, and name the
	rank that made each late, with the cause. Each node keeps a recording
	until the report is made. *--threshold* then says how late a call must be
	(default 100us). The command keeps the launcher's user, unless *sudo*
	stands between the launcher and whylat.

*--verbs*
	Time the command's RDMA work requests from post to completion, by
	operation and queue pair.

*--label* _argN_[:_TYPE_]
	Show an argument of the function, or of _BEGIN_, with each outlier. The
	first is arg0. _TYPE_ is text (the default; up to 199 bytes), int, long or
	hex. The label is in every output and recording.

*--no-throw*
	Has no effect.

*--threshold* _TIME_
	Explain what takes longer than this, as in 50us. The default is taken
	from each name's own times, and is at least twice its median.

*-D*, *--duration* _TIME_
	Stop after this long; a bare number is in seconds. A command that still
	runs then gets SIGTERM.

*--cpu* _LIST_
	The CPUs that the program runs on, as in 2-3. Only they get a buffer of
	their own and have page faults traced, and whylat keeps off them. This
	does not pin the program.

## Tracing

*--sources* _LIST_
	Trace only these of irq, sched, fault, syscall, chains and code; sched is
	always on.
	Leaving out syscall spares every system call on the host a hook.

*--stacks*
	Record kernel and user stacks with the causes.

*--ring-size* _BYTES_
	The size of each traced CPU's event buffer.

*--sample*[=_EVENT_]
	Also sample instruction addresses, to show where outliers spent their
	time. Each sample is an interrupt.

*--sample-period* _N_, *--sample-rate* _HZ_
	Take a sample every _N_ events, or about _HZ_ times a second.

## Output

A _FILE_ of *-* is standard output; the command's own output then goes to
standard error.

*--json* _FILE_, *--csv* _FILE_, *--html* _FILE_
	Write the report in that format.

*--perfetto* _FILE_
	Write a trace for the Perfetto viewer.

*--record* _FILE_
	Save everything for *whylat-report*(1) and *whylat-diff*(1).

*--overwrite*
	Allow an existing recording to be replaced.

*--top* _N_
	Keep the _N_ worst outliers of each result in full.

*--all-causes*
	List every cause, not only the largest.

*--fail-above* _FIGURE_=_TIME_
	Exit with status 3 if a figure is above its limit, as in p99.9=20us,
	or if evidence was lost.

# EXIT STATUS

The command's own status if that is not 0, and otherwise as in *whylat*(1). To
have timed nothing is a failure.

# ENVIRONMENT

*WHYLAT_TRACER*
	Set for the command, so that it is measured from its first mark. A
	process that has lost the variable is found within about a second.

*LD_PRELOAD*, *WHYLAT_MPI*, *WHYLAT_VERBS_TRACER*
	Set for the command by *--mpi* and *--verbs*. It must pass them on to the
	program that is to be timed.

# EXAMPLES

```
sudo whylat trace -- ./gateway
sudo whylat trace -p 4411 -D 60 --record gateway.wlr
sudo whylat trace -p "$(pidof redis-server)" -f processCommand
sudo whylat trace -f libc:fsync -- ./db
mpirun -n 64 whylat trace --mpi -- ./app
```

# SEE ALSO

*whylat*(1), *whylat-run*(1), *whylat-watch*(1)
