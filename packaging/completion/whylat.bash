# shellcheck shell=bash
# Completion for whylat. Commands and flags come from its --help, so they are always its own.

_whylat_add() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@")
}

_whylat_files() {
    compopt -o filenames 2>/dev/null
    _whylat_add -f -- "$1"
}

# Completes the word $2 as a value of the kind that --help calls $1.
_whylat_value() {
    local pids
    case $1 in
    *FILE* | PATH | PROGRAM) _whylat_files "$2" ;;
    DIR*) compopt -o filenames 2>/dev/null; _whylat_add -d -- "$2" ;;
    USER) _whylat_add -u -- "$2" ;;
    PID) pids=(/proc/[0-9]*); _whylat_add -W "${pids[*]#/proc/}" -- "$2" ;;
    *'|'*) _whylat_add -W "${1//|/ }" -- "$2" ;;
    esac
}

# Fills the caller's `takes` with each flag's kind of value, or "" for one that needs none.
_whylat_read_flags() {
    local line flag kind
    local pattern='^ {2,6}((-[^ ,]+, )*-[^ ,=[]+)([= ]([^ ]+))?'
    while IFS= read -r line; do
        [[ $line =~ $pattern ]] || continue
        kind=${BASH_REMATCH[4]}
        line=${BASH_REMATCH[1]//,/}
        while read -r -d ' ' flag; do
            takes[${flag%%[=[]*}]=$kind
        done <<<"$line "
    done <<<"$1"
}

_whylat() {
    local program=${1/#\~/$HOME} word=$2 help flag index
    local -A takes=()
    COMPREPLY=()

    if ((COMP_CWORD == 1)) || [[ ${COMP_WORDS[1]} == help ]]; then
        help=$("$program" --help 2>/dev/null | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
        _whylat_add -W "$help help --help --version" -- "$word"
        return
    fi
    for ((index = 2; index < COMP_CWORD; index++)); do
        [[ ${COMP_WORDS[index]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((index + 1))
        elif ((index + 1 == COMP_CWORD)); then
            _whylat_add -c -- "$word"
        else
            _whylat_files "$word"
        fi
        return
    done

    help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null) || return
    _whylat_read_flags "$help"
    flag=${COMP_WORDS[COMP_CWORD - 1]}
    [[ $flag == = ]] && flag=${COMP_WORDS[COMP_CWORD - 2]}
    if [[ $flag == -* && -n ${takes[$flag]:-} ]]; then
        _whylat_value "${takes[$flag]}" "${word#=}"
    elif [[ $word == -* ]]; then
        for flag in "${!takes[@]}"; do
            [[ $flag == --* && $flag == "$word"* ]] && COMPREPLY+=("$flag")
        done
    else
        case ${help%%$'\n'*} in
        *COMMAND*) _whylat_add -c -- "$word" ;;
        *HOST*) _whylat_add -A hostname -- "$word" ;;
        *'...] '*) _whylat_files "$word" ;;
        esac
    fi
    return 0
}

complete -F _whylat whylat
