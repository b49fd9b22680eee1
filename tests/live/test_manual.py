"""--help, the man pages and the completion agree with the binary and with each other."""

import os
import re
import shlex

import pytest
from rig.paths import ROOT

COMMANDS = ["run", "serve", "mesh", "trace", "count", "profile", "watch", "report", "diff",
            "doctor"]
ARGP_OWN = {"--help", "--usage", "-?"}
COMPLETION = ROOT / "packaging" / "completion"

BASH = """
source "$1"; shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_whylat "$1" "${COMP_WORDS[-1]}"
printf '%s\\n' "${COMPREPLY[@]}"
"""
# Types each line and a tab into a real zsh, which writes its matches to the file "matches".
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell 'source ./setup.zsh'
for line; do
    zpty -w -n shell "$line"$'\t'
    zpty -r shell output '*FINISHED*'
done
zpty -d shell
"""
ZSH_SETUP = r"""
autoload -U compinit; compinit -D -u
_whylat() { source $SCRIPT }
compdef _whylat whylat
compadd() {
    local -a found
    [[ " ${@[1,${@[(i)(-|--)]}]} " == *' -'[OAD]' '* ]] || builtin compadd -O found "$@"
    print -rn -- " $found " >>matches
    builtin compadd "$@"
}
capture() { zle complete-word; print >>matches; BUFFER=; print FINISHED }
zle -N capture; bindkey '^I' capture; unsetopt auto_list
"""


def help_of(host, *command):
    return host.whylat(*command, "--help", env={"ARGP_HELP_FMT": "rmargin=79"}).stdout


def flags_of(text):
    heads = re.findall(r"^ {2,6}((?:-[^ ,]+, )*-[^ ,=\[\n]+)", text, re.M)
    return {re.split(r"[=[]", flag)[0] for head in heads for flag in head.split(", ")}


def long_flags_of(text):
    return {flag for flag in flags_of(text) if flag.startswith("--")}


def man_page(host, name):
    source = shlex.quote(str(ROOT / "docs" / "man" / f"{name}.1.scd"))
    host.sh(f"scdoc <{source} >page")
    return host.sh("LC_ALL=C MANWIDTH=2000 man --no-hyphenation -l page").stdout


def test_every_command_is_listed_and_has_its_page(host):
    listed = re.search(r"^Commands:\n(.*?)\n\n", help_of(host), re.M | re.S)[1]
    assert [line.split()[0] for line in listed.splitlines()] == COMMANDS
    page = man_page(host, "whylat")
    assert all(f"whylat-{command}(1)" in page for command in COMMANDS)


def test_the_version_is_the_makefiles(host):
    version = re.search(r"^VERSION := (.+)", (ROOT / "Makefile").read_text(), re.M)[1]
    assert host.whylat("--version").stdout == f"whylat {version}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_the_man_page_has_every_flag_and_no_other(host, command):
    flags = flags_of(help_of(host, command))
    page = man_page(host, f"whylat-{command}")
    assert flags > ARGP_OWN
    assert flags - ARGP_OWN - set(re.findall(r"(?<![\w-])--?\w[\w-]*", page)) == set()
    assert set(re.findall(r"^ {7}(?:-\w, )?(--[\w-]+)", page, re.M)) - flags == set()


@pytest.mark.parametrize("command", COMMANDS)
def test_the_help_has_examples_with_flags_that_exist(host, command):
    text = help_of(host, command)
    examples = re.findall(rf"whylat {command}\b(.*?)(?:  | -- | \| |$)",
                          text.partition("\nExamples:\n")[2], re.M)
    assert examples
    used = {flag for example in examples for flag in re.findall(r" (--[\w-]+|-[a-zA-Z])", example)}
    assert used <= flags_of(text)


def complete_in_bash(host, lines):
    return [set(host.run("bash", "-c", BASH, "bash", COMPLETION / "whylat.bash", host.binary,
                         *line.split(" ")).stdout.split()) for line in lines]


def complete_in_zsh(host, lines):
    (host.directory / "setup.zsh").write_text(ZSH_SETUP)
    host.run("zsh", "-fc", ZSH, "zsh", *(f"whylat {line}" for line in lines),
             env={"PATH": f"{host.build}:{os.environ['PATH']}", "TERM": "vt100",
                  "SCRIPT": COMPLETION / "whylat.zsh"})
    return [set(line.split()) for line in host.read("matches").splitlines()]


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_zsh])
def test_completion_offers_what_the_help_lists(host, complete):
    (host.directory / "night.wlr").touch()
    expected = {f"{command} --": long_flags_of(help_of(host, command)) for command in COMMANDS}
    expected |= {"tr": {"trace"}, "d": {"diff", "doctor"}, "trace --json ni": {"night.wlr"},
                 "report ni": {"night.wlr"}, "trace --user nob": {"nobody"},
                 "trace -- redis-ben": {"redis-benchmark"}}
    assert dict(zip(expected, complete(host, list(expected)), strict=True)) == expected
