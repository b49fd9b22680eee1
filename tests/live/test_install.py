"""`make install`, `make uninstall` and the Debian package. Nothing stays on this host."""

import os
import shutil

from installed import check_main_job
from rig.paths import BUILD, ROOT


def make(host, *arguments):
    """Leaves the binary that the other tests run as it is."""
    build = os.path.relpath(BUILD, ROOT) if BUILD.is_relative_to(ROOT) else BUILD
    return host.run("make", "-C", ROOT, f"BUILD={build}", "-o", "all", *arguments,
                    env={"MAKEFLAGS": ""})


def files_under(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}


def test_install_and_uninstall_follow_prefix_and_destdir(host):
    stage = host.directory / "a stage"
    prefix = stage / "opt" / "tools"
    (prefix / "share/whylat").mkdir(parents=True)
    (prefix / "share/whylat/own.yml").touch()
    make(host, "install", f"DESTDIR={stage}", "PREFIX=/opt/tools")

    installed = files_under(prefix)
    assert len(installed) == len(files_under(stage))
    assert installed > {"bin/whylat", "include/whylat/mark.h", "share/man/man1/whylat.1",
                        "share/man/man1/whylat-run.1", "share/bash-completion/completions/whylat",
                        "share/zsh/site-functions/_whylat", "share/doc/whylat/docs/trace.md"}
    assert {os.path.basename(path) for path in installed} > {
        os.path.basename(path) for path in files_under(ROOT / "contrib")}
    unit = (prefix / "lib/systemd/system/whylat-watch.service").read_text()
    assert "ExecStart=/opt/tools/bin/whylat watch" in unit
    assert host.run(prefix / "bin/whylat", "--version").stdout == host.whylat("--version").stdout

    make(host, "uninstall", f"DESTDIR={stage}", "PREFIX=/opt/tools")
    assert files_under(prefix) == {"share/whylat/own.yml"}
    assert not (prefix / "include/whylat").exists()


def test_the_package_installs_runs_and_goes(host):
    package = make(host, "--no-print-directory", "deb").stdout.rpartition("Built ")[2].strip()
    shutil.copy(package, host.directory / "whylat.deb")
    assert "libbpf1" in host.run("dpkg-deb", "--field", "whylat.deb", "Depends").stdout
    # Minimal images tell dpkg to leave out man pages.
    check_main_job(host, install="dpkg --no-triggers --path-include='*' -i whylat.deb",
                   remove="dpkg --verify whylat >left; dpkg --no-triggers -P whylat\n"
                          "find layers/usr -path '*whylat*' >>left")
    assert host.read("left") == ""
