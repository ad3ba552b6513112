#!/bin/sh
# Usage: run.sh BUILD 'BACKEND...' SUITE...
#
# Runs each suite on each backend, $JOBS at a time, shows the output of those that fail, and ends
# with "N passed, N failed". The logs stay in BUILD/logs. The suites, and the programs that they
# start, run under $OKLO_EMULATOR if that is set.
set -u

log_of() {
    echo "$build/logs/$1/$(echo "${2#*tests/}" | tr / -).log"
}

run_one() {
    OKLO_BIN=$(cd "$build" && pwd)/bin
    [ "$1" = kqueue ] && OKLO_BIN=${OKLO_BIN%bin}kqueue-bin
    export OKLO_BIN OKLO_BACKEND="$1" PYTHONDONTWRITEBYTECODE=1
    log=$(log_of "$1" "$2")
    mkdir -p "${log%/*}"
    case $2 in
    *.py) "${PYTHON:-python3}" "$2" ;;
    *) ${OKLO_EMULATOR:+"$OKLO_EMULATOR"} "$2" ;;
    esac </dev/null >"$log" 2>&1
    printf '\nexit status %d\n' $? >>"$log"
}

# Prints a log's passes and failures. A suite that dies, or reports no test, is one failure.
# A program that is not named NAME_test may instead be a single test, told by its exit status.
count() {
    awk '/^[0-9]+%: Checks: / { failed = $5 + $7; passed = $3 - failed; reported = 1 }
         /^[0-9]+ passed, [0-9]+ failed$/ { passed = $1; failed = $3; reported = 1 }
         { last = $0 }
         END { sound = last == "exit status 0"
               if (!reported && FILENAME !~ /_test[.a-z]*$/) passed = reported = sound
               if (!failed && !(reported && sound)) failed = 1
               print passed + 0, failed + 0 }' "$1" || echo 0 1
}

each_run() {
    for backend in $backends; do
        for suite; do echo "$backend $suite"; done
    done
}

report() {
    passed=0 failed=0
    while read -r backend suite; do
        log=$(log_of "$backend" "$suite")
        counts=$(count "$log")
        passed=$((passed + ${counts% *})) failed=$((failed + ${counts#* }))
        if [ "${counts#* }" != 0 ]; then
            echo "FAILED: OKLO_BACKEND=$backend $suite"
            sed '/^$/d; s/^/    /' "$log"
        fi
    done
    echo "$passed passed, $failed failed"
    [ "$failed" = 0 ] && [ "$passed" != 0 ]
}

if [ "$1" = --one ]; then
    build=$2
    run_one "$3" "$4"
    exit 0
fi

build=$1 backends=$2
shift 2
[ $# != 0 ] || { echo 'No suite was chosen.' >&2; exit 1; }
each_run "$@" | while read -r backend suite; do rm -f "$(log_of "$backend" "$suite")"; done
# Suites spend much of their time waiting, so more of them run than there may be cores.
each_run "$@" | xargs -n 2 -P "${JOBS:-4}" sh "$0" --one "$build"
each_run "$@" | report
