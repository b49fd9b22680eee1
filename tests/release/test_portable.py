"""The tarball of `make dist`, and the rpm and the image that are made from it."""

import re
import shutil
import signal
import tarfile
from pathlib import Path

import installed
import pytest
from every_command import (bind_to_libraries, check_every_tracer, check_main_job,
                           check_trace_verbs, check_verbs, document_of)
from rig.debian import tool
from rig.host import free_port
from rig.machine import wait_until
from rig.paths import BUILD, ROOT
from rig.roots import Root
from tracing import AS_NOBODY, NOBODY

DIST = BUILD / "dist"
GLIBC = ("ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libdl.so.2", "librt.so.1",
         "libpthread.so.0", "libnss_files.so.2")
LGPL = ("elfutils", "gmp", "gnutls28", "libidn2", "libmicrohttpd", "libseccomp", "libtasn1-6",
        "libunistring", "nettle")
pytestmark = pytest.mark.timeout(900)


def built(pattern):
    (path,) = DIST.glob(pattern)
    return path


def unpack(machine, arch="x86_64"):
    """Gives the binary, in the test's own folder."""
    tool("tar", "-xf", built(f"whylat-*-{arch}.tar.gz"), "-C", machine.directory)
    (binary,) = machine.directory.glob(f"whylat-*-{arch}/bin/whylat")
    return binary


def copy_into_memory(guest, *files):
    """A guest reads the test's folder without a cache, which is too slow to run programs from."""
    guest.run("mkdir", "/run/portable")
    guest.defer("rm -r /run/portable")
    guest.run("cp", *files, "/run/portable", timeout=200)
    return "/run/portable/whylat"


def copy_libraries(machine, folder, *patterns):
    (libraries := machine.directory / "libraries").mkdir(exist_ok=True)
    for pattern in patterns:
        for library in Path(folder).glob(pattern):
            shutil.copy(library, libraries)
    return libraries


@pytest.fixture(scope="module")
def sysroot():
    return tool(ROOT / "scripts/dist-sysroot", "x86_64").strip()


@pytest.fixture
def on_glibc_2_28(host, sysroot):
    """The tarball under the loader and the libraries of EL8's glibc, with no other library."""
    libraries = copy_libraries(host, f"{sysroot}/glibc/lib64", *GLIBC)
    assert "version 2.28" in host.run(libraries / GLIBC[0], libraries / GLIBC[1]).stdout
    return bind_to_libraries(unpack(host), libraries)


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
def test_the_tarball_needs_only_glibc_2_28(host, arch):
    binary = unpack(host, arch)
    with tarfile.open(built(f"whylat-*-{arch}.tar.gz")) as archive:
        assert {Path(name).parts[0] for name in archive.getnames()} == {binary.parts[-3]}
    preloaded = sorted(binary.parents[1].glob("lib/whylat/*"))
    assert [path.name for path in preloaded] == ["libwhylat-mpi.so", "libwhylat-verbs.so"]
    needs = tool("readelf", "--dynamic", "--version-info", binary, *preloaded)
    assert all(name in GLIBC or name.startswith("ld-linux")
               for name in re.findall(r"Shared library: \[(.*)\]", needs))
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 28

    package = built(f"whylat-*.{arch}.rpm")
    assert tool("rpm", "-qp", "--queryformat", "%{ARCH}", package) == arch
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", tool("rpm", "-qpR", package)))) <= 28


def test_each_bundled_library_has_its_licence_and_each_lgpl_one_its_source(host):
    licenses = unpack(host).parents[1] / "share/doc/whylat/licenses"
    versions = dict(line.split("=") for line in (licenses / "VERSIONS").read_text().split())
    assert set(versions) > {*LGPL, "libbpf", "capstone"}
    for name in versions:
        referred = re.findall(r"/usr/share/(common-licenses/[\w.-]*\w)",
                              (licenses / name).read_text())
        assert all((licenses / path).exists() for path in referred), name
    with tarfile.open(built("sources/whylat-*-x86_64-sources.tar")) as archive:
        files = {Path(name).name for name in archive.getnames()}
    assert files > {"dist.mk", *(f"{name}_{versions[name].split(':')[-1]}.dsc" for name in LGPL)}


def test_every_command_runs_on_glibc_2_28(host, on_glibc_2_28):
    check_every_tracer(host, on_glibc_2_28)


def test_the_preloaded_libraries_bind_to_glibc_2_28(host, on_glibc_2_28):
    libraries = host.directory / "libraries"
    for name in ("mpi", "verbs"):
        library = on_glibc_2_28[0].parents[1] / f"lib/whylat/libwhylat-{name}.so"
        run = host.run(libraries / GLIBC[0], "--library-path", libraries, library,
                       env={"LD_TRACE_LOADED_OBJECTS": 1, "LD_BIND_NOW": 1, "LD_WARN": 1})
        assert f"{libraries}/libc.so.6" in run.stdout and not run.stderr


def test_nothing_else_is_loaded_for_symbols_and_users(host, on_glibc_2_28):
    """libdw could load debuginfod's client, and a user's name needs the host's NSS modules."""
    host.directory.chmod(0o755)
    shutil.copy(host.program("marked_loop"), host.directory)
    run = host.run("strace", "-o", "opened", "-e", "trace=openat", *on_glibc_2_28, "profile",
                   "--user", "nobody", "--", "sh", "-c", "id -u; ./marked_loop none 5000",
                   env={"DEBUGINFOD_URLS": "file:///nowhere"})
    assert run.stdout.startswith(f"{NOBODY}\n")
    assert not re.search("libdebuginfod|libebl|libp11|libibverbs|libgcc_s", host.read("opened"))


def test_a_hook_inherits_no_descriptor_on_glibc_2_28(host, on_glibc_2_28):
    watch = host.spawn("sh", "-c", 'exec "$@" 7</dev/null', "sh", *on_glibc_2_28, "watch",
                       "--flight-dir=flights", "--exec=/bin/ls", "--exec-arg=/proc/self/fd")
    watch.wait_for("watching")
    watch.signal(signal.SIGUSR1)
    assert wait_until(lambda: re.findall(r"^\d+$", watch.stderr, re.M)) == ["0", "1", "2", "3"]


def test_the_binary_alone_works_with_file_capabilities(host):
    shutil.copy(unpack(host), host.directory)
    host.directory.chmod(0o755)
    host.run("/usr/sbin/setcap", "cap_bpf,cap_perfmon+ep", "whylat")
    counted = document_of(host, (*AS_NOBODY, "env", "LD_LIBRARY_PATH=/opt/mpi", "./whylat"),
                          "count", "--", "sh", "-c", 'test "$LD_LIBRARY_PATH" = /opt/mpi')
    assert counted["total"]["page_faults"] > 0


def test_the_portable_and_the_ordinary_build_are_peers(host, on_glibc_2_28):
    port = free_port()
    server = host.spawn(*on_glibc_2_28, "serve", "--listen", "127.0.0.1", "-p", port)
    token = server.wait_for(r"--token (\S+)")[1]
    document = host.whylat_json("run", "127.0.0.1", "-p", port, "--token", token, "--transport",
                                "shm", "-n", 1000)
    assert document["results"][0]["latency"]["count"] == 1000


def test_the_tarball_runs_without_the_checkout(host):
    tarball = shutil.copy(built("whylat-*-x86_64.tar.gz"), host.directory)
    installed.check_main_job(host, f"tar -xf {tarball} -C /usr/local --strip-components=1", "")


def test_the_rpm_installs_runs_and_goes(host):
    shutil.copy(built("whylat-*.x86_64.rpm"), host.directory / "whylat.rpm")
    rpm = "rpm --dbpath $PWD/db"
    # This host's glibc is not in rpm's database, and its zsh looks in /usr/local only.
    installed.check_main_job(
        host, f"{rpm} -i --nodeps whylat.rpm\n"
              "cp /usr/share/zsh/site-functions/_whylat /usr/local/share/zsh/site-functions",
        f"grep ExecStart= /usr/lib/systemd/system/whylat-watch.service >unit\n"
        f"{rpm} -V --nodeps whylat >left; {rpm} -e whylat; rm /usr/local/share/zsh/*/_whylat\n"
        "find layers/usr -path '*whylat*' >>left")
    assert host.read("left") == "" and "=/usr/bin/whylat watch" in host.read("unit")


@pytest.mark.on("6.1", "arm64")
def test_verbs_run_on_the_hosts_own_libraries(guest):
    binary = unpack(guest, guest.run("uname", "-m").stdout.strip())
    whylat = [copy_into_memory(guest, binary, *binary.parents[1].glob("lib/whylat/*"))]
    check_main_job(guest, whylat)
    check_trace_verbs(guest, whylat)
    check_verbs(guest, whylat)
    check_verbs(guest, whylat, "-R")


@pytest.mark.on("6.1")
def test_verbs_run_on_the_libraries_of_debian_11(guest):
    old = Root("verbs", "11", "ibverbs-providers librdmacm1").path("/usr/lib/x86_64-linux-gnu")
    libraries = copy_libraries(guest, old, "libibverbs.so.1", "librdmacm.so.1", "libibverbs/*rxe*")
    whylat = copy_into_memory(guest, unpack(guest), *libraries.iterdir())
    check_verbs(guest, ("env", "LD_LIBRARY_PATH=/run/portable", whylat), "-R")


@pytest.mark.on("6.1")
@pytest.mark.parametrize("library, flags", [("libibverbs", ""), ("librdmacm", "-R")])
def test_a_missing_rdma_library_is_named(guest, library, flags):
    whylat = copy_into_memory(guest, unpack(guest))
    guest.sh(f"modprobe overlay; mkdir /run/hidden; mknod /run/hidden/{library}.so.1 c 0 0")
    guest.defer("rm -r /run/hidden")
    hidden = ("unshare", "--mount", "sh", "-ec",
              'mount -t overlay -o lowerdir=/run/hidden:$0 none $0; exec "$@"',
              "/usr/lib/x86_64-linux-gnu", whylat)
    run = guest.run(*hidden, "run", *flags.split(), "-n", 10, status=1)
    assert f"needs this host's {library}.so.1: 'dnf install {library}'" in run.stderr
    assert "No such file" in run.stderr
    guest.run(*hidden, "run", "--transport", "shm", "-n", 10)
    if flags:
        check_verbs(guest, hidden)


@pytest.mark.on("6.12")
def test_the_image_runs_under_podman(guest):
    """The flags are those of docs/install.md."""
    podman = "podman --storage-driver=vfs --cgroup-manager=cgroupfs --events-backend=none".split()
    guest.defer("rm -rf /etc/containers /var/lib/containers")
    guest.sh("""mkdir /etc/containers
        echo '{"default": [{"type": "insecureAcceptAnything"}]}' >/etc/containers/policy.json""")
    loaded = guest.run(*podman, "load", "-i", built("whylat-*-x86_64-image.tar"), timeout=300)
    programs = guest.program("marked_loop").parent
    whylat = (*podman, "run", "--rm", "--privileged", "--pid=host", "--network=host", "--ulimit",
              "host", f"--volume={programs}:{programs}:ro", loaded.stdout.split()[-1])
    check_main_job(guest, whylat)
    check_trace_verbs(guest, whylat)
    check_verbs(guest, whylat, "-R")
