#!/bin/sh
# Writes the C source of a table of assets for oklo_http_route_files.
# Usage: embed.sh FOLDER NAME >assets.c
set -eu
cd "$1"
printf '#include <oklo/http/files.h>\nconst oklo_http_asset %s[] = {\n' "$2"
find -L . -type f ! -path './.well-known/*/.*' ! -path './.well-known/.*' \
    \( ! -path '*/.*' -o -path './.well-known/*' \) | LC_ALL=C sort | while IFS= read -r path; do
    size=$(wc -c <"$path")
    # In octal, no character of a name means anything to the compiler.
    name=$(printf %s "${path#./}" | od -An -v -to1 | sed 's/[0-7][0-7]*/\\&/g' | tr -d ' \n')
    printf '{"%s", (const unsigned char[]){\n' "$name"
    od -An -v -tu1 "$path" | sed 's/[0-9][0-9]*/&,/g'
    printf '0}, %s},\n' "$size"
done
echo '{0}};'
