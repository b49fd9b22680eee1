whylat-mesh(1)

# NAME

whylat-mesh - find the bad host, port or link among many hosts

# SYNOPSIS

_LAUNCHER_ *whylat mesh* [_OPTION_...]

*whylat mesh* [_OPTION_...] _HOSTLIST_...

# DESCRIPTION

Runs the loop of *whylat-run*(1) between the pairs of many hosts, and names the
suspects. Each pair's host time is taken off before its fabric is judged.

Under Open MPI's *mpirun* or *srun --mpi=pmix*, start one rank on each host.
Otherwise each host of _HOSTLIST_ runs *whylat-serve*(1), all with one token. A
list is written as for Slurm, as in node[01-16,20],login:18600.

# OPTIONS

*--rounds* _N_
	Give each host _N_ partners. The default is all others, and 16 among more
	than 64 hosts.

*--at-once* _N_
	Run at most _N_ pairs at a time. The default is all pairs of a round.

*--transport* verbs|tcp|udp
	The default is verbs.

*-D*, *--duration* _SECONDS_; *-n*, *--iters* _N_
	The length of each pair. The default is one second.

*-p*, *--port* _PORT_
	The servers' port, where the list gives none. The default is 18515.

*--token* _TOKEN_
	The servers' token. The default is *WHYLAT_TOKEN*. A launched mesh makes
	its own.

*--timeout* _SECONDS_
	Give up on a host that is silent this long. The default is 5. While a pair
	is being set up, it has 30 more.

*--json* _FILE_, *--csv* _FILE_, *--html* _FILE_, *--overwrite*
	Write the report in that format; allow that to replace a recording.

*--all-causes*
	List every suspect and every pair.

*--fail-above* _FIGURE_=_TIME_
	Exit with status 3 if a pair's figure is above its limit, as in p99=10us,
	or if a pair failed or lost evidence. Both ends are named.

These mean what they do in *whylat-run*(1). With a host list, the device, the
CPU and what is traced are each server's own choice. A mesh measures one size.

*-a*, *--all*, *--cpu*, *--interval*, *--op*, *-s*, *--size*, *--threshold*,
*-A*, *--atomic_type*, *--busy-poll*, *-c*, *--connection*,
*--disable_pcie_relaxed*, *-d*, *--ib-dev*, *-e*, *--events*, *--ipv6*, *-i*,
*--ib-port*, *-I*, *--inline_size*, *-L*, *--hop_limit*, *-m*, *--mtu*,
*--pkey_index*, *-r*, *--rx-depth*, *-R*, *--rdma_cm*, *-S*, *--sl*, *-T*,
*--tclass*, *--tos*, *-u*, *--qp-timeout*, *-x*, *--gid-index*, *-X*,
*--vector*, *--no-trace*, *--ring-size*, *--sources*, *--stacks*, *--verbose*.

# EXIT STATUS

As in *whylat*(1). Suspects alone give status 0. To have measured no pair is a
failure.

# EXAMPLES

```
srun --mpi=pmix -N 16 whylat mesh
whylat mesh 'node[01-16]' --transport udp --fail-above p99=50us
```

# SEE ALSO

*whylat*(1), *whylat-run*(1), *whylat-serve*(1)
