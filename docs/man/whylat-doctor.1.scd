whylat-doctor(1)

# NAME

whylat-doctor - show what this host can trace, and what will make it jitter

# SYNOPSIS

*whylat doctor* [*--cpu* _LIST_] [*-p* _PID_] [*--all*] [*--json* _FILE_]

*whylat doctor --self-test* [*--cpu* _CPU_] [*--json* _FILE_]

# DESCRIPTION

Reads the settings that bear on the latency of a polling loop, and prints each
source of jitter with the command that mends it. Then it lists what can be
traced here, and each RDMA port with its GIDs and whatever keeps *whylat run*
from using it.

It changes nothing and needs no privilege. As root it also loads the tracer's
BPF programs, without attaching them, to see that the kernel accepts them.

A setting that the host lacks or hides is _unavailable_, never _fine_. The
commands last until the next boot, except those that change the kernel's command
line, which take effect then.

# OPTIONS

*--cpu* _LIST_
	The CPUs that are to be quiet, as in 3 or 2-5,8. The default is the
	quietest one: an isolated or nohz_full CPU if there is one.

*-p*, *--pid* _PID_
	Judge the CPU quota and the limit on locked memory of this process or
	thread, instead of those that whylat inherited. Without *--cpu*, its
	affinity names the CPUs.

*-a*, *--all*
	Also spell out what is fine and what can be traced.

*--self-test*
	Inject known delays into whylat's own loops, and score its verdicts. It
	needs root and two CPUs, and keeps them busy for about 15 seconds. It
	changes no setting. The table is for a bug report, and holds no host name.

*--json* _FILE_
	Write the report as JSON; *-* is standard output. In _FILE_, %h is the
	host's name and %p the pid.

# EXIT STATUS

0 whatever was found, 1 if the host could not be examined or the report not
written, 2 for a usage error.

With *--self-test*, 3 if a row is wrong. Otherwise 1 if a row was too noisy or
did not run.

# EXAMPLES

Look at the CPU of a loop:

	sudo whylat doctor --cpu 3

List the commands for every node of a job:

	srun whylat doctor --cpu 2-15 --json %h.json++
jq -r '.jitter[].command // empty' node7.json

# SEE ALSO

*whylat*(1), *whylat-run*(1), *cpupower*(1), *sysctl*(8), *rdma*(8)
