"""The README's two commands on other systems. Debian roots stand in for Ubuntu and for EL9."""

import re

import pytest
from every_command import bind_to_libraries, check_every_tracer
from rig.paths import ROOT
from rig.roots import CHECKOUT, Root

pytestmark = pytest.mark.timeout(1800)

UBUNTUS_WRAPPER = r"""
printf '#!/bin/sh\necho "WARNING: bpftool not found for kernel" >&2; exit 2\n' >"$wrapper"
chmod 755 "$wrapper"
"""
# As Ubuntu 22.04 does, this offers an old libbpf beside the source of a newer kernel.
OFFER_NEWER_KERNEL_SOURCE = r"""
sed -n '1s/bullseye/bookworm/p' /etc/apt/sources.list >/etc/apt/sources.list.d/newer.list
printf 'Package: %s\nPin: release n=bookworm\nPin-Priority: %s\n\n' linux-source-6.1 500 '*' -1 \
    >/etc/apt/preferences.d/newer
"""


def root_with_checkout(*arguments):
    root = Root(*arguments)
    root.copy_checkout()
    return root


def check_both_commands(host, root, prelude=""):
    output = root.sh(host, f"{prelude}\ncd {CHECKOUT}; make demo; make check", timeout=1700).stdout
    assert re.search(r"^\S.* p50 .* max ", output, re.M), "the demo's report"
    assert "Not run, since they need Debian 12" in output
    assert int(re.search(r"^(\d+) passed, 0 failed$", output, re.M)[1]) > 100


@pytest.fixture
def debian_13(host):
    root = root_with_checkout("13", "13")
    root.sh(host, f"cd {CHECKOUT}; make deps; make -j$(nproc) WERROR=1", timeout=1700)
    return root


def test_both_commands_work_on_debian_13(host, debian_13):
    check_both_commands(host, debian_13)


@pytest.mark.on("6.1", "6.12")
def test_the_verifiers_accept_what_clang_19_makes(host, guest, debian_13):
    debian_13.sh(host, f"""
        cd {CHECKOUT}; clang --version >/mnt/version; mkdir /mnt/bundle
        cp build/whylat $(ldd build/whylat | grep -o '/[^ ]*') /mnt/bundle
    """)
    assert "version 19." in host.read("version")
    bundle = guest.directory / "bundle"
    check_every_tracer(guest, bind_to_libraries(bundle / "whylat", bundle))


def test_a_system_that_is_too_old_is_told_before_anything_is_installed(host):
    root = root_with_checkout("old", "11")
    run = root.sh(host, f"""
        dpkg -l >/mnt/before; trap 'dpkg -l >/mnt/after' EXIT
        cd {CHECKOUT}; make demo
    """, status=2, throwaway=True)
    assert re.search(r"^  bpftool 7.0 or later \(apt has 5\.10\S*\), or linux-source", run.stderr,
                     re.M)
    assert re.search(r"^  libbpf-dev 1.1 or later \(apt has 0\.3", run.stderr, re.M)
    assert len(re.findall("^  ", run.stderr, re.M)) == 2
    assert host.read("before") == host.read("after")


def test_both_commands_work_with_the_gaps_of_ubuntu_22_04(host):
    """Debian 11 has them all: no <sys/pidfd.h>, and an old libbpf and bpftool."""
    root = root_with_checkout("11", "11", "libbpf-dev", (ROOT / "scripts/build-libbpf").read_text())
    check_both_commands(host, root, OFFER_NEWER_KERNEL_SOURCE + "wrapper=/usr/sbin/bpftool"
                        + UBUNTUS_WRAPPER)
    run = root.sh(host, f"cd {CHECKOUT}; rm -r $(scripts/toolchain prefix); make", status=2,
                  throwaway=True)
    assert "libbpf 1.1 or later (found 0.3" in run.stderr
    assert "bpftool 7.0 or later (found none that runs)" in run.stderr
    assert "error" not in run.stderr


def test_bpftool_is_found_as_ubuntu_24_04_packs_it(host, debian_13):
    """There it is a virtual package, and a script that wants the running kernel's tools."""
    debian_13.sh(host, f"""
        mkdir -p /repository/tools/DEBIAN; cd /repository
        install -D -t tools/usr/lib/linux-tools/6.8.0-1-generic /usr/sbin/bpftool
        wrapper=tools/usr/sbin/bpftool; mkdir tools/usr/sbin; {UBUNTUS_WRAPPER}
        printf '%s\\n' 'Package: linux-tools-generic' 'Version: 6.8.0-1' 'Architecture: all' \\
            'Provides: bpftool' 'Maintainer: test' 'Description: test' >tools/DEBIAN/control
        dpkg-deb --build tools tools.deb
        printf 'Filename: ./tools.deb\\nSize: %s\\nSHA256: %s\\n' $(stat -c %s tools.deb) \\
            $(sha256sum <tools.deb | cut -d' ' -f1) | cat tools/DEBIAN/control - >Packages
        echo 'deb [trusted=yes] file:/repository ./' >/etc/apt/sources.list.d/tools.list
        printf 'Package: bpftool\\nPin: version *\\nPin-Priority: -1\\n' >/etc/apt/preferences
        dpkg --purge bpftool

        cd {CHECKOUT}; make deps; scripts/toolchain bpftool >/mnt/found
        rm build/generated/*.skel.h
        make $(ls build/generated/*.linked.o | sed 's/linked.o/skel.h/')
    """, throwaway=True)
    assert host.read("found") == "/usr/lib/linux-tools/6.8.0-1-generic/bpftool\n"


def run_with_dnf(host, versions, status):
    """The real dnf, on repositories of empty packages. The -devel ones are in a disabled one."""
    entries = re.search(r"^build=\((.*?)\)", (ROOT / "scripts/install-packages").read_text(),
                        re.M | re.S)[1].split()
    names = {entry.split(":")[-1] for entry in entries} - {"", "scdoc"}
    versions = {**dict.fromkeys(names, "1"), "clang": "17.0.6", "bpftool": "7.3.0",
                "libbpf-devel": "1.3.0", **versions}
    (host.directory / "empty.spec").write_text(
        "Name: empty\nVersion: 1\nRelease: 1\nLicense: MIT\nSummary: -\nBuildArch: noarch\n"
        "%description\n" + "".join(
            f"%package -n {name}\nVersion: {version}\nSummary: -\n%description -n {name}\n"
            f"%files -n {name}\n" for name, version in versions.items() if version))
    root = root_with_checkout("dnf", "12", "dnf rpm createrepo-c")
    run = root.sh(host, f"""
        rm /etc/debian_version /etc/os-release; mkdir -p /etc/yum.repos.d /etc/dnf/vars /base /crb
        printf 'ID=rocky\\nVERSION_ID=9.4\\n' >/etc/os-release; echo 9 >/etc/dnf/vars/releasever
        rpmbuild --quiet -bb /mnt/empty.spec; cd /root/rpmbuild/RPMS/noarch
        mv *-devel-* /crb; mv * /base; createrepo_c -q /crb; createrepo_c -q /base
        printf '[%s]\\nname=test\\nbaseurl=file:///%s\\ngpgcheck=0\\nenabled=%s\\n' \\
            base base 1 crb crb 0 >/etc/yum.repos.d/test.repo
        trap 'rpm -qa --queryformat "%{{NAME}}\\n" >/mnt/installed' EXIT
        cd {CHECKOUT}; make deps
    """, status=status, throwaway=True)
    return names, run


def test_dnf_installs_from_code_ready_builder_too(host):
    names, run = run_with_dnf(host, {}, status=0)
    assert set(host.read("installed").split()) == names
    assert "only the man pages need scdoc" in run.stderr


def test_dnf_names_what_is_too_old_or_missing(host):
    _, run = run_with_dnf(host, {"libbpf-devel": "0.5.0", "capstone-devel": None}, status=2)
    assert re.findall("^  (.*)", run.stderr, re.M) == [
        "libbpf-devel 1.1 or later (dnf has 0.5.0)", "capstone-devel"]
    assert host.read("installed") == ""
