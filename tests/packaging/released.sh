#!/bin/bash
# Usage: released.sh PREFIX
#
# Builds every example, tutorial step and program of the last release, unchanged, against the
# headers and archive that are installed under PREFIX. Their sources come from git.
set -uo pipefail

release=1b71a84
prefix=$(realpath "$1")

if ! git cat-file -e "$release^{commit}" 2>/dev/null; then
    echo "SKIPPED: this clone lacks the released commit $release; try git fetch --unshallow."
    echo '0 passed, 0 failed'
    exit
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git archive $release docs/examples docs/tutorial http/programs bench/httpbench |
    tar -x -C "$work" || exit
cd "$work" || exit

read -ra compile <<<"${CC:-cc} -std=c11 -D_GNU_SOURCE -Wall -Wextra -Werror"
compile+=(-I"$prefix/include")
"${compile[@]}" -c http/programs/support/*.c && ar rcs support.a ./*.o || exit

passed=0 failed=0
build() {
    if "${compile[@]}" "$@" support.a "$prefix/lib/liboklo.a" -pthread -o program; then
        passed=$((passed + 1))
    else
        failed=$((failed + 1))
        echo "FAILED: $1"
    fi
}

for source in docs/examples/*.c docs/tutorial/*.c; do
    build "$source"
done
for folder in http/programs/{crawl,demo-server} bench/httpbench; do
    build "$folder"/*.c
done

tls=docs/examples/tls
read -ra openssl < <(pkg-config --cflags --libs openssl)
# That transport is filled in by position, so its new optional member draws a warning, as the
# changelog says.
compile+=(-Wno-error=missing-field-initializers)
build $tls/https_hello.c $tls/openssl_transport.c "${openssl[@]}"
rm http/programs/crawl/insecure.c
build $tls/crawl_secure.c $tls/openssl_transport.c http/programs/crawl/*.c "${openssl[@]}"

echo "$passed passed, $failed failed"
[ $failed = 0 ]
