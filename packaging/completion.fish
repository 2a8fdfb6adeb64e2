function __hutch_candidates
    set -l words (commandline -opc)
    set -l partial (commandline -ct)
    set -e words[1]
    set -l helper (dirname (readlink -f (command -v hutch)))/../lib/hutch/complete
    $helper $words "$partial" | string match -r '.+'
end
complete -c hutch -n '__hutch_candidates >/dev/null' -f -a '(__hutch_candidates)'
