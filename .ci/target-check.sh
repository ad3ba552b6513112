#!/bin/bash
# Usage: target-check.sh FOLDER COMPILER [ARCHITECTURE]
#
# Puts Debian's Check for another target into FOLDER, as include/ and lib/libcheck.a. It comes from
# the binary package of that architecture or, for a target that Debian has none for, from the source
# package. apt works in a folder of its own, so the system's configuration stays as it is.
set -euo pipefail
folder=$1 compiler=$2 architecture=${3:-}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work" # apt downloads as a user of its own.
cd "$work"
mkdir -p lists/partial result/include result/lib

# Whichever of the machine's sources offers Check offers it for the other architectures too.
apt-cache madison check | awk -F ' [|] ' -v type="${architecture:+deb}" '$3 ~ /Packages$/ {
    split($3, field, " "); sub("/", " ", field[2])
    print type ? type : "deb-src", field[1], field[2]; exit }' >sources.list
if [ ! -s sources.list ]; then
    echo 'No source that apt knows offers Check: run apt-get update.' >&2
    exit 1
fi

private_apt() {
    apt-get -qq -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=/dev/null \
        -o Dir::State::Lists="$work/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$work" \
        ${architecture:+-o APT::Architecture="$architecture" -o APT::Architectures="$architecture"} \
        -o Acquire::Languages=none "$@"
}
private_apt update

if [ "$architecture" ]; then
    private_apt download check libsubunit-dev
    for package in *.deb; do dpkg-deb --extract "$package" root; done
    cp root/usr/include/check*.h result/include
    # Debian's build calls subunit, so the two become one archive.
    for archive in root/usr/lib/*/lib{check_pic,subunit}.a; do ar x "$archive"; done
    ar rcs result/lib/libcheck.a ./*.o
else
    private_apt source check
    cmake -S check-*/ -B build -Wno-deprecated --log-level=ERROR -DCMAKE_SYSTEM_NAME=Linux -DBUILD_TESTING=OFF \
        -DCMAKE_C_COMPILER="$compiler" -DCMAKE_C_FLAGS='-O1 -fPIC -w'
    MAKEFLAGS=-s cmake --build build --target check
    cp build/src/check.h build/check_stdint.h result/include
    cp build/src/libcheck.a result/lib
fi

rm -rf "$folder"
mkdir -p "${folder%/*}"
mv result "$folder"
