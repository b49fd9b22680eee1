"""Makes `whylat count` attach what it would on a kernel that preempts BPF programs."""

# A prefix for a command: it sees a kernel command line of its own, and no debugfs.
AS_IF_PREEMPTIBLE = ("unshare", "--mount", "sh", "-ec", """
    echo preempt=full >cmdline; mount --bind cmdline /proc/cmdline
    [ ! -d /sys/kernel/debug ] || mount -t tmpfs empty /sys/kernel/debug
    exec "$@"
""", "sh")
