#!/bin/sh
# Usage: dist.sh NAME TARBALL
#
# Archives the last commit under NAME/, with the files that `make dist-files` generates from it.
set -eu
name=$1 tarball=$2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git archive -o "$work/commit.tar" HEAD
(cd "$work" && tar xf commit.tar && ${MAKE:-make} -s dist-files BUILD=build OPENSSL=0)

# git gives each file the commit's time and no owner, so a commit always makes the same tarball.
set --
for file in $(cd "$work/build/dist" && find . -type f | cut -c 3- | LC_ALL=C sort); do
    set -- "$@" --prefix="$name/${file%"${file##*/}"}" --add-file="$work/build/dist/$file"
done
git archive "$@" --prefix="$name/" -o "$tarball" HEAD
