#compdef tracewell
# The words come from the program's own help.
if (( CURRENT == 2 )); then
    local -a commands=(${(f)"$($words[1] --help | sed -nE 's/^  ([a-z]+) +(.*)/\1:\2/p')"})
    _describe command commands
elif [[ $PREFIX = -* ]]; then
    local -a flags=(${(f)"$($words[1] $words[2] --help 2>/dev/null |
        sed -nE 's/^ +(-., )?(--[a-z0-9-]+) ?[^ ]* +(.*)/\2:\3/p')"})
    _describe option flags
else
    _files
fi
