#!/bin/bash
# Usage: libc-only.sh 'COMPILER' OBJECT...
#
# Fails if an object needs libm or libatomic. Linking with zig does not show that, since it supplies
# both unasked. libm's functions are those that the target's math.h declares.
set -euo pipefail
read -ra compile <<<"$1 -D_GNU_SOURCE -w -x c -"
shift

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
echo '#include <math.h>' | "${compile[@]}" -E -P | grep -oE '\w+ *\(' | tr -d ' (' >"$work/libm"

list_needs() {
    nm --print-file-name --undefined-only "$@" | awk '
        NR == FNR { in_libm[$1]; next }
        $NF in in_libm { print $1, $NF, "needs libm" }
        $NF ~ /^__(atomic|sync)_/ { print $1, $NF, "needs libatomic" }' "$work/libm" -
}

# The check must first find both in an object that needs both.
"${compile[@]}" -c -o "$work/needy.o" <<'END'
#include <math.h>
_Atomic struct large { char bytes[64]; } shared;
double needy(double number, struct large *copy) { *copy = shared; return cbrt(number); }
END
if [ "$(list_needs "$work/needy.o" | grep -c 'needs lib')" != 2 ]; then
    echo 'libc-only.sh cannot see what an object of this target needs.' >&2
    exit 1
fi

needs=$(list_needs "$@")
[ -z "$needs" ] || { echo "$needs" >&2; exit 1; }
