# shellcheck shell=bash
# Downloads Debian 12's packages of any architecture from this host's mirror, and installs none.

# The downloads are kept with those of the tests.
cache=$(realpath -m "${WHYLAT_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/whylat}")

# Fetches the lists for x86_64 or aarch64, and holds them until the script ends.
private_apt_open() {
    local keyring=/usr/share/keyrings/debian-archive-keyring.gpg
    apt_folder=$cache/dist-$1.apt
    [[ $1 == aarch64 ]] && debian_arch=arm64 || debian_arch=amd64
    mkdir -p "$apt_folder"/{lists,archives}/partial
    exec 9>"$apt_folder/status"
    flock 9
    # shellcheck disable=SC2016 # These are apt's variables.
    apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' |
        grep -E '/debian(-security)?/? bookworm(-updates|-security)? main$' | sort -u |
        sed "s|.*|deb [signed-by=$keyring] &\ndeb-src [signed-by=$keyring] &|" \
            >"$apt_folder/sources.list" || {
        echo "${0##*/}: apt has no source for Debian 12" >&2
        return 1
    }
    private_apt update
}

private_apt() {
    apt-get -qq -o "APT::Architecture=$debian_arch" -o "APT::Architectures=$debian_arch" \
        -o "Dir::State=$apt_folder" -o "Dir::State::status=$apt_folder/status" \
        -o "Dir::Cache=$apt_folder" -o "Dir::Etc::sourcelist=$apt_folder/sources.list" \
        -o Dir::Etc::sourceparts=/dev/null -o "APT::Sandbox::User=$(id -un)" \
        -o Acquire::Retries=3 -o Acquire::Languages=none "$@"
}

# Prints "SOURCE=VERSION" for each source package that the .deb files were built from.
sources_of() {
    local package
    for package in "$@"; do
        # shellcheck disable=SC2016 # These are dpkg's variables.
        dpkg-deb --show --showformat '${source:Package}=${source:Version}\n' "$package"
    done | sort -u
}
