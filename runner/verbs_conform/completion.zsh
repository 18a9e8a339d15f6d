#compdef verbs-conform
_verbs-conform() {
    local line="${words[1,CURRENT-1]} $PREFIX"
    local -a found
    # What argcomplete gives fish is not quoted, which suits compadd.
    found=(${(f)"$(COMP_LINE=$line COMP_POINT=$#line _ARGCOMPLETE=1 _ARGCOMPLETE_SHELL=fish \
        _ARGCOMPLETE_IFS=$'\n' _ARGCOMPLETE_SUPPRESS_SPACE=1 \
        ${(Q)~words[1]} 8>&1 9>/dev/null >/dev/null 2>&1)"})
    (($#found)) || { _files; return }
    compadd -S '' -- ${(M)found:#*/}
    compadd -- ${found:#*/}
    return 0
}

if [[ $funcstack[1] == _verbs-conform ]]; then
    _verbs-conform "$@"
else
    compdef _verbs-conform verbs-conform
fi
