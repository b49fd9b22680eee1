#compdef whylat
# Commands and flags come from whylat's --help, so they are always its own.

local program=$words[1] line help flag kind action summary
local -a subcommands specs match mbegin mend

if (( CURRENT == 2 )) || [[ $words[2] == help ]]; then
    for line in ${(f)"$(_call_program commands $program --help 2>/dev/null)"}; do
        [[ $line == (#b)'  '([a-z]##)' '##(*) && $match[1] != (sudo|whylat) ]] &&
            subcommands+=("$match[1]:$match[2]")
    done
    _describe -t commands command subcommands
    return
fi

local dashes=$words[(ie)--]
if (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
    return
fi

# The wide margins put each flag and all of its text on one line.
help=$(_call_program options env ARGP_HELP_FMT=rmargin=1000,opt-doc-col=80 \
    $program ${(q)words[2]} --help 2>/dev/null) || return
for line in ${(f)help}; do
    [[ $line == (#b)' '(#c2,6)((-[^ ,]##', ')#-[^ ,=\[]##)([= ][^ ]##|\[[^ ]##|)' '#(*) ]] || continue
    kind=${${(M)match[3]:#[= ]*}#?}
    summary=${match[4]//(#m)[\]\[\\:]/\\$MATCH}
    case $kind in
    *FILE*|PATH|PROGRAM) action=_files ;;
    DIR*) action='_files -/' ;;
    USER) action=_users ;;
    PID) action=_pids ;;
    *'|'*) action="(${kind//\|/ })" ;;
    *) action=' ' ;;
    esac
    for flag in ${(s:, :)match[1]}; do
        flag=${flag%%[=\[]*}
        if [[ -z $kind ]]; then
            specs+=("${flag}[$summary]")
        else
            [[ $flag == --* ]] && flag+== || flag+=+
            specs+=("*${flag}[$summary]:${kind//:/\\:}:$action")
        fi
    done
done

case ${help%%$'\n'*} in
*COMMAND*) specs+=('*::command:_normal') ;;
*HOST*) specs+=('1:host:_hosts') ;;
*'...] '*) specs+=('*:recording:_files') ;;
esac
shift words
(( CURRENT-- ))
_arguments -s -S $specs
