# shellcheck shell=bash
# Completion for tracewell and tracewelld. The words come from their own help.
_tracewell() {
    local program=$1 word=$2 words
    local -a topic=()

    [[ $COMP_CWORD = 1 || ${COMP_WORDS[1]} = -* ]] || topic=("${COMP_WORDS[1]}")
    if [[ $word = -* ]]; then
        words=$("$program" "${topic[@]}" --help 2>/dev/null | sed -nE 's/^ +(-., )?(--[a-z0-9-]+).*/\2/p')
    elif [ "$COMP_CWORD" = 1 ]; then
        words=$("$program" --help | sed -nE 's/^  ([a-z]+) .*/\1/p')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _tracewell tracewell tracewelld
