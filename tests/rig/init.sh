#!/busybox sh
# shellcheck shell=dash
# A guest's first process: builds a root in memory around the host's folders, then starts the agent.
set -e
/busybox mkdir -p /tools /root /sys
/busybox --install -s /tools
export PATH="/tools:$PATH"

# Before the drivers, which spread their interrupts over the CPUs that they find.
mount -t sysfs sys /sys
for switch in /sys/devices/system/cpu/cpu[1-9]*/online; do
    [ ! -e "$switch" ] || echo 1 >"$switch"
done
umount /sys

for module in /modules/*; do
    insmod "$module"
done

mount -t tmpfs -o mode=755 root /root
cd /root
mkdir -p dev proc sys run root var/tmp tmp etc/libibverbs.d rig/bin rig/tools rig/boot
chmod 1777 tmp var/tmp
for name in bin sbin lib lib64; do
    ln -s "usr/$name" "$name"
done
mount -t devtmpfs dev dev
mkdir dev/pts dev/shm
mount -t devpts devpts dev/pts
mount -t tmpfs shm dev/shm
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr
mount -t proc proc proc
mount -t sysfs sys sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tracefs tracefs sys/kernel/tracing

share() {
    mkdir -p "./$3"
    mount -t 9p -o "trans=virtio,version=9p2000.L,msize=512000,$2" "$1" "./$3"
}
share boot ro rig/boot
while read -r tag options path; do
    share "$tag" "$options" "$path"
done <rig/boot/mounts

printf 'root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n' >etc/passwd
printf 'root:x:0:\nnogroup:x:65534:\n' >etc/group
echo '127.0.0.1 localhost' >etc/hosts
echo 'driver rxe' >etc/libibverbs.d/rxe.driver
printf '#!/bin/sh\nexec /sbin/modprobe --dirname /rig/kernel "$@"\n' >rig/bin/modprobe
chmod 755 rig/bin/modprobe
echo /rig/bin/modprobe >proc/sys/kernel/modprobe
cp /busybox .
cp -a /tools rig
cp rig/boot/agent rig/agent

export HOME=/root PATH=/rig/bin:/usr/sbin:/usr/bin:/rig/tools
exec /busybox switch_root -c /dev/console /root /rig/agent
