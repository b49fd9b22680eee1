# "make rpm" fills this from the portable tarball, so one package serves EL8 and all that is newer.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w9.gzdio
%global _binary_filedigest_algorithm 8

Name: whylat
Version: %{tarball_version}
Release: 1
Summary: Explains worst-case latency from kernel events
License: MIT AND BSD-2-Clause AND BSD-3-Clause AND LGPL-2.1-or-later AND LGPL-2.1-only AND LGPL-3.0-or-later AND Zlib AND bzip2-1.0.6
Recommends: libibverbs
Recommends: librdmacm

%description
whylat runs an RDMA latency loop, or follows a program's own loop, and says
why each slow iteration was slow: an interrupt, a page fault, a system call,
or another task on its CPU. It also counts interrupts per process, samples
instruction addresses, and watches a host continuously.

%install
mkdir -p %{buildroot}/usr
tar -xf '%{tarball}' -C %{buildroot}/usr --strip-components=1
grep -rlI /usr/local %{buildroot}/usr/lib | xargs -r sed -i 's|/usr/local|/usr|g'
gzip -9n %{buildroot}/usr/share/man/man1/*
cd %{buildroot}
# A minimal system leaves out %%doc files, and must keep the licences.
find usr ! -type d -printf '/%%p\n' -o -path '*whylat*' -printf '%%%%dir /%%p\n' |
    sed -e 's|^/usr/share/doc/whylat/licenses/|%%license &|' \
        -e 's|^/usr/share/doc/|%%doc &|' >%{_builddir}/files

# The service is never enabled or started here; one that runs moves to the new binary.
%post
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
    [ "$1" -lt 2 ] || systemctl try-restart whylat-watch.service || :
fi

%preun
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then
    systemctl disable --now whylat-watch.service || :
fi

%postun
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then
    systemctl daemon-reload || :
fi

%files -f files
