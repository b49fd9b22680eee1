whylat-serve(1)

# NAME

whylat-serve - be the other end of 'whylat run HOST'

# SYNOPSIS

*whylat serve* [_OPTION_...]

# DESCRIPTION

Prints the command for its client, and serves one client at a time until Ctrl-C.
The client chooses the operation, the sizes and the length, and gets the report.
Between clients the server uses no CPU and holds no BPF program.

A client with the token gets this host's kernel events, task names and settings.
Any other gets latency alone, with messages of at most 8 MiB. The connection is
encrypted, with the token as its key. Any client can keep one CPU polling, so
limit who can connect with *--listen* or a firewall.

# OPTIONS

*--listen* _ADDRESS_
	Listen on this address only. The default is all, IPv4 and IPv6.

*-p*, *--port* _PORT_
	The TCP port. The default is 18515; 0 takes any free one.

*--cpu* _N_
	Run every loop on this CPU, and refuse a client that asks for another.

*--transport* verbs|shm|tcp|udp
	Refuse the other transports. The client chooses whether a socket has
	*--busy-poll*.

*--token* _TOKEN_
	Use this token instead of a random one. It is not printed.

*--once*
	Exit after one client, with status 1 if its run failed.

*-D*, *--duration* _SECONDS_
	Take no more clients after this long. With *--once*, to have had none is a
	failure.

*--timeout* _SECONDS_
	Drop a connection that has not made its first request in this time. The
	default is 5. After that the client's timeout holds.

*--no-trace*, *--sources* _LIST_
	Give no client kernel events, or none beyond these sources.

*--stacks*, *--ring-size* _BYTES_, *--verbose*
	As in *whylat-run*(1).

## Only with --perftest

This end then measures, and these are as in *whylat-run*(1).

*--op*; *-n*, *--iters*; *-D*, *--duration*; *-s*, *--size*; *-a*, *--all*; *--interval*; *--threshold*
	The loop.

*--sample*, *--sample-period*, *--sample-rate*
	Sampling.

*--json*, *--csv*, *--html*, *--perfetto*, *--record*, *--overwrite*, *--top*, *--all-causes*, *--fail-above*
	The output.

# VERBS OPTIONS

*whylat-run*(1) describes each of these.

*-d*, *--ib-dev*; *-i*, *--ib-port*; *-x*, *--gid-index*; *--ipv6*; *-m*, *--mtu*; *-X*, *--vector*; *--pkey_index*
	Choose this host's end. By default the server takes the port and the GID that
	suit the client's.

*-c*, *--connection*; *-R*, *--rdma_cm*; *-e*, *--events*
	Taken from the client. If one is given here, a client that differs is refused.

*-I*, *--inline_size*; *-u*, *--qp-timeout*; *-S*, *--sl*; *-T*, *--tclass*, *--tos*; *-L*, *--hop_limit*; *-r*, *--rx-depth*; *-A*, *--atomic_type*; *--disable_pcie_relaxed*
	Taken from the client. If one is given here, it holds for this end.

*-F*, *--CPU-freq*
	Has no effect.

# PERFTEST OPTIONS

*--perftest*
	Serve one stock ib_write_lat, ib_send_lat, ib_read_lat or ib_atomic_lat client,
	and explain this host. Give both ends the same operation, *-n* or *-D*, *-s* or
	*-a*, *-c* and *-R*. The device answers reads and atomics, so those have no
	report here.

*--format*; *--output*; *-C*, *--report-cycles*; *-H*, *--report-histogram*; *-U*, *--report-unsorted*; *--latency_gap*
	Only with *--perftest*.

# ENVIRONMENT

*WHYLAT_TOKEN*
	The default of *--token*.

# EXAMPLES

```
sudo whylat serve
sudo whylat serve --listen 192.0.2.2 --cpu 5 --once
sudo whylat serve --perftest --op send -n 100000
```

# SEE ALSO

*whylat*(1), *whylat-run*(1)
