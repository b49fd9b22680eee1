whylat-run(1)

# NAME

whylat-run - run a latency loop and explain its outliers

# SYNOPSIS

*whylat run* [_OPTION_...] [_HOST_]

# DESCRIPTION

Times round trips against *whylat-serve*(1) on _HOST_, or with both ends on this
host, and says why each slow iteration was slow, and on which host.

An iteration runs from the clock read before its post to the one after its
completion, and the next starts at that same read. A warm-up comes first and is
not counted. Ctrl-C, or a peer that fails, ends the run with the report of what
was measured so far.

Without root, or CAP_BPF and CAP_PERFMON, it measures latency alone and says so.
The loops inherit the scheduling policy, so *chrt*(1) makes them real-time.

# OPTIONS

*--transport* verbs|shm|spin|tcp|udp|timer
	RDMA; a cache line between two processes; one thread that reads the clock;
	a message and its echo on a socket; or one thread that sleeps on a timer.
	The default is verbs where an RDMA port is active or a flag asks for
	it; otherwise, on one host, it is shm, and the report says so.

*--busy-poll*
	With tcp and udp, both ends poll the socket instead of sleeping.

*--op* write|send|read|atomic
	The RDMA operation. The default is write, and send on EFA.

*-n*, *--iters* _N_
	Measure _N_ iterations of each size, as in 10K or 1e6.

*-D*, *--duration* _SECONDS_
	Measure each size this long; a unit may follow, as in 500ms. With *-n* too,
	the first limit holds. The default is 3 seconds, or with *-a* 1000
	iterations.

*-s*, *--size* _BYTES_
	The message size. The default is 2, and an atomic is always 8.

*-a*, *--all*
	Every doubling from 2 bytes to 8 MiB, with a result for each.

*--cpu* _N_, *--peer-cpu* _N_
	The CPUs of the two loops. The default is the quietest: isolated if
	possible, on the device's node, and on separate cores. For timer and spin,
	*--cpu* also takes a list such as 2-5, or all, and gives a result for each.

*--load*
	Measure twice: idle, and beside a flow that fills the link. It needs verbs,
	tcp or udp, one size, and whylat at both ends.

*--threshold* _TIME_
	Explain iterations longer than this, as in 5us. The default comes from the
	warm-up, and is at least twice its median.

*--interval* _TIME_
	Post on a schedule, and count each iteration from its due time. The loop
	sleeps through an interval of 1 ms or more. For timer it is the period, and
	the default is 1ms.

*-p*, *--port* _PORT_
	The server's TCP port. The default is 18515.

*--token* _TOKEN_
	The secret that the server printed. Without it the server gives latency
	alone.

*--timeout* _SECONDS_
	Give up on a peer that is silent this long. The default is 5.

*--verbose*
	Log details, libbpf's among them.

## Tracing

*--no-trace*
	Measure latency alone, and load no BPF program on either host.

*--sources* _LIST_
	Trace only these of irq, sched, fault, syscall and chains, on both hosts;
	sched is always on. The default has syscall and chains only for a loop that
	enters the kernel: on a software device, or with *-e*. Sockets have syscall.

*--stacks*
	Record kernel and user stacks with the causes, on both hosts.

*--ring-size* _BYTES_
	The size of each traced CPU's event buffer on this host.

*--sample*[=_EVENT_]
	Also sample the instruction addresses of the loops on this host. Each sample
	is an interrupt; the report says how far sampling moved the median.

*--sample-period* _N_, *--sample-rate* _HZ_
	Take a sample every _N_ events, or about _HZ_ times a second.

## Output

A _FILE_ of *-* is standard output; the text then goes to standard error.

*--json* _FILE_, *--csv* _FILE_, *--html* _FILE_, *--perfetto* _FILE_
	Write the report in that format.

*--record* _FILE_, *--overwrite*
	Save everything for *whylat-report*(1) and *whylat-diff*(1); allow that to
	replace an existing recording.

*--top* _N_, *--all-causes*
	Keep the _N_ worst outliers in full; list every cause.

*--fail-above* _FIGURE_=_TIME_
	Exit with status 3 if a figure is above its limit, as in p99.9=20us,
	or if evidence was lost.

# VERBS OPTIONS

These have perftest's meanings. Flags of perftest that change nothing here are
accepted, such as a queue pair count of 1. The others are refused by name.

*-d*, *--ib-dev* _DEVICE_
	The RDMA device. The default is the active one likeliest to reach the peer.

*-i*, *--ib-port* _N_
	Its port.

*-x*, *--gid-index* _N_
	The GID. The default is a routable RoCE v2 one, and none on InfiniBand.

*--ipv6*
	Prefer an IPv6 GID.

*-m*, *--mtu* _BYTES_
	The largest MTU to use, from 256 to 4096. The smaller of the two ends' holds.

*-I*, *--inline_size* _BYTES_
	Writes and sends up to this size go inline. The default is 220, or as much as
	the device grants.

*-c*, *--connection* RC|UC|UD|SRD
	UC carries writes and sends. UD and SRD carry only sends. The default is RC,
	and SRD on EFA.

*-R*, *--rdma_cm*
	Connect through rdma_cm. The route then sets the MTU, service level, hop limit
	and partition. It is the default on iWARP.

*-e*, *--events*
	Sleep until a completion event instead of polling. Not for writes.

*-X*, *--vector* _N_
	The completion vector for *-e*. The default is one whose interrupt lands on
	the loop's CPU, or else 0.

*-u*, *--qp-timeout* _N_
	Retransmit after 4.096 us x 2^N. The default is 14.

*-S*, *--sl* _N_
	The service level.

*-T*, *--tclass*, *--tos* _N_
	The traffic class, or with *-R* the type of service.

*-L*, *--hop_limit* _N_
	The hop limit. The default is 64.

*--pkey_index* _N_
	The index of the partition key.

*-r*, *--rx-depth* _N_
	How many receives to keep posted. The default is 16.

*-A*, *--atomic_type* FETCH_AND_ADD|CMP_AND_SWAP
	The atomic operation. The default is the first.

*--disable_pcie_relaxed*
	Do not use PCIe relaxed ordering. Writes never use it.

*--latency_gap* _US_
	As *--interval*, in microseconds.

*-F*, *--CPU-freq*
	Has no effect.

# PERFTEST OPTIONS

*--perftest*
	The peer is a stock ib_write_lat, ib_send_lat, ib_read_lat or ib_atomic_lat.
	Give both ends the same operation, *-n* or *-D*, *-s* or *-a*, *-c* and *-R*.
	Only this host is explained.

*--format* text|perftest
	With perftest, print its table on stdout and the explanation on stderr. Writes
	and sends show half a round trip. Unlike perftest's, the maximum, mean and
	deviation leave out no sample. The default length is then 1000 iterations.

*--output* latency
	Print only the mean of that table, in microseconds.

*-C*, *--report-cycles*
	Print that table, in cycles.

*-H*, *--report-histogram*
	Print that table, and every sample in order of size. Needs *-n*.

*-U*, *--report-unsorted*
	Print that table, and every sample in order of time. Needs *-n*.

# EXIT STATUS

As in *whylat*(1). A run that Ctrl-C ended has not failed, unless it had measured
nothing; one that lost its peer has, though it gives a report.

# ENVIRONMENT

*WHYLAT_TOKEN*
	The default of *--token*.

# EXAMPLES

```
sudo whylat run
sudo whylat run node2 --token TOKEN -n 1000000 --cpu 3
sudo whylat run node2 --op send -s 4096 -D 60 --record send.wlr
sudo whylat run --transport spin --cpu 3 --fail-above max=20us
```

# SEE ALSO

*whylat*(1), *whylat-serve*(1), *whylat-report*(1), *whylat-doctor*(1)
