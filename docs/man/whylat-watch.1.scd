whylat-watch(1)

# NAME

whylat-watch - explain delays continuously, with metrics and a flight recorder

# SYNOPSIS

*whylat watch* [_OPTION_...] [_TARGET_...] [*--* _COMMAND_ [_ARGUMENT_...]]

*whylat watch* [_OPTION_...] *--probe* _HOST_ [*--* _FLAGS OF RUN_]

# DESCRIPTION

Runs until a signal comes or its command ends, and prints a line for each incident with its causes.
An incident is a marked span or a round trip above the threshold; without marks,
any interruption of a watched thread above it. A thread's own syscalls and sleeps
do not count as interruptions.

# TARGETS

Targets can be combined, except for *--probe*. The default is the isolated and
nohz_full CPUs, or else all CPUs.

*--cpu* _LIST_
	Every user thread on these CPUs. whylat moves off them.

*-p*, *--pid* _PID_
	A process and its children, present and future. It can be repeated.

*--user* _USER_
	Run the command as _USER_. The default is whoever called sudo.

*--cgroup* _PATH_
	A version 2 cgroup and those below it, also after it has been made anew.

*--marks*
	The spans that programs mark with whylat/mark.h: those of the processes,
	command and cgroup that were given, or else of the whole host. They take the
	place of those processes' interruptions.

*--event-loop*, *--waits-in* _SYSCALLS_
	The same for the turns of event loops, as in *whylat-trace*(1). They need
	a process, a command or a cgroup.

*-f*, *--function* [_OBJECT_:]_SYMBOL_, *--usdt* _PROVIDER_:_BEGIN_,_END_, *--label* _ARGUMENT_, *--no-throw*
	The same for the calls of a function, as in *whylat-trace*(1).

*--probe* _HOST_
	100 round trips a second to *whylat-serve*(1). It reconnects by itself.
	Flags of *whylat-run*(1), such as the token, port, device, operation, CPU
	and interval, go after *--*.

# OPTIONS

*--threshold* _TIME_
	The default is 100us; for marks, functions, event loops and a probe it comes
	from the data.

*--syscalls*
	Trace and count syscalls too. This slows every syscall of the host.

*--sources* _LIST_
	Trace only these of irq, sched, fault, syscall, chains and code. The
	default is all but syscall.

*--stacks*
	Record stacks with the causes.

*--ring-size* _BYTES_
	The event buffer of each CPU. The default is 512K, and less on many CPUs.

*-D*, *--duration* _TIME_
	Stop after this long.

*--json* _FILE_
	Add a line of JSON to _FILE_ for each incident, and a summary at the end.
	With -, these lines replace the text.

*--rate* _N_
	Print _N_ lines a second (default 5; 0 for all). Short incidents never crowd
	out long ones: one is held back only if _N_ (at most 8) of the lines of
	that second were at least half as long.

*--record* _FILE_, *--overwrite*
	Save everything for *whylat-report*(1), without a bound on its size, and
	allow an existing recording to be replaced.

*--listen* _ADDRESS_:_PORT_
	Serve Prometheus metrics at /metrics, without authentication or TLS.

*--max-series* _N_
	Label sets for each metric (default 512). The rest are added to (other).

# THE FLIGHT RECORDER

*--flight-dir* _DIR_
	Save the seconds around an incident here, as flight-_TIME_.wlr.

*--flight-quota* _BYTES_
	Remove the oldest recordings beyond this (default 256M).

*--flight-above* _TIME_
	Save only for incidents longer than this.

*--flight-before* _TIME_, *--flight-after* _TIME_
	How far a recording reaches (default 5s and 1s), within 4 MiB of events.

*--flight-every* _TIME_
	Save once in this time (default 1m), unless an incident is twice as long.

*--exec* _FILE_, *--exec-arg* _WORD_
	Run this program after each recording, with these arguments. No shell or
	PATH is used. Its process group is killed after a minute.

The program's environment has WHYLAT_RECORDING (empty if the save failed),
WHYLAT_REASON (incident or signal) and WHYLAT_TIME; for an incident also
WHYLAT_SERIES, WHYLAT_DURATION_NS, WHYLAT_TID, WHYLAT_KIND, WHYLAT_CAUSE,
WHYLAT_SIDE and WHYLAT_INCOMPLETE. Any process can choose the name that ends up
in WHYLAT_CAUSE or WHYLAT_SERIES: quote them.

# SIGNALS

SIGUSR1 saves a flight recording now. SIGINT, SIGTERM and SIGHUP print the summary
and end it.

# AS A SERVICE

whylat-watch.service runs as a dynamic user with CAP_BPF and CAP_PERFMON, serves
127.0.0.1:9747, keeps recordings in /var/lib/whylat, and takes further flags from
WHYLAT_OPTIONS in /etc/default/whylat. For *--marks*, add with
*systemctl edit whylat-watch*:

```
[Service]
AmbientCapabilities=CAP_SYS_PTRACE CAP_DAC_OVERRIDE
CapabilityBoundingSet=CAP_SYS_PTRACE CAP_DAC_OVERRIDE
```

and for *--probe*, with WHYLAT_TOKEN in /etc/default/whylat:

```
[Service]
PrivateDevices=no
ProtectClock=no
RestrictAddressFamilies=AF_NETLINK
LimitMEMLOCK=infinity
```

# EXIT STATUS

0; 1 for a failure, for output that could not be written, or for a probe that never
reached its peer; 2 for a usage error. A command's own status comes first.

# EXAMPLES

```
sudo whylat watch --cpu 3 --threshold 20us
sudo whylat watch -p 4411 --flight-dir /var/tmp/flight --flight-above 1ms
sudo whylat watch --cgroup system.slice/db.service --listen 127.0.0.1:9747
sudo whylat watch --probe node2 -- --token TOKEN --op send
```

# SEE ALSO

*whylat*(1), *whylat-count*(1), *whylat-trace*(1), *whylat-report*(1)
