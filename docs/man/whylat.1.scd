whylat(1)

# NAME

whylat - say why the worst-case latency happened

# SYNOPSIS

*whylat* _COMMAND_ [_OPTION_...]

*whylat* *--help* | *--version*

# DESCRIPTION

*whylat* runs an RDMA latency loop, or follows a program's own loop, while BPF
programs record the interrupts, system calls, page faults and scheduling that
hit it. It divides each slow iteration's excess over the median among the events
that caused it. Time for which there is no evidence is reported as unexplained.

# COMMANDS

Each has a page of its own, and *whylat* _COMMAND_ *--help* gives its options
and examples.

*run*
	Run a latency loop and explain its outliers; see *whylat-run*(1).

*serve*
	Be the other end of *run* _HOST_; see *whylat-serve*(1).

*mesh*
	Find the bad host, port or link among many hosts; see *whylat-mesh*(1).

*trace*
	Explain the outliers of your own loop; see *whylat-trace*(1).

*count*
	Count interrupts, system calls and faults per process; see
	*whylat-count*(1).

*profile*
	Make a histogram of sampled instruction addresses; see
	*whylat-profile*(1).

*watch*
	Trace continuously, with metrics and a flight recorder; see
	*whylat-watch*(1).

*report*
	Read recordings, anywhere and without privilege; see *whylat-report*(1).

*diff*
	Compare two recordings; see *whylat-diff*(1).

*doctor*
	Show what this host can trace, and what will make it jitter; see
	*whylat-doctor*(1).

# OPTIONS

*-h*, *--help*
	List the commands.

*-V*, *--version*
	Print the version.

# NUMBERS

A count may be written as 10000, 10,000, 10K or 1e4. In a size, K, M and G are
powers of 1024. A time takes ns, us, ms, s, m or h, and the letter mu may stand
for the u. Case and spaces do not matter. A point starts a fraction, and a comma
groups three digits. A pid takes no comma, because it could be a list.

# PRIVILEGES

Tracing needs Linux 5.10 or later with BTF, and either root or the capabilities
CAP_BPF and CAP_PERFMON in the host's user namespace. Under *sudo*(8), a command
that whylat starts runs as the calling user unless *--user* names another.

# EXIT STATUS

*0*
	The command did its job.

*1*
	It failed.

*2*
	The command line was wrong.

*3*
	A limit of *--fail-above* was exceeded.

A wrapped command's own status passes through if it is not 0: 128 plus the
signal that killed it, 126 if it could not be run, 127 if it was not found.

# ENVIRONMENT

*NO_COLOR*
	Turns colour off on a terminal.

*SUDO_UID*, *SUDO_GID*
	The user and group that a wrapped command runs as, when whylat is root.

*WHYLAT_DEBUG*
	Prints details, such as the kernel's reason for refusing a BPF program.

*WHYLAT_HIDE_TRACEPOINTS*
	A shell pattern. whylat acts as if the kernel lacked the tracepoints that
	match it.

# EXAMPLES

```
whylat doctor
sudo whylat run
sudo whylat run node2 -n 1000000 --record node2.wlr
sudo whylat trace -p 4411 -D 60
sudo whylat count -- make
```

# SEE ALSO

The manual, in _share/doc/whylat_ under the installation's prefix.
