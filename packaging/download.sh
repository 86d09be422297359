#!/usr/bin/env bash
# Installs the binary of a release for this machine, once its checksum is found right.
# usage: download.sh REPOSITORY_URL TAG FOLDER
# The status is 3 if that release has no archive for this machine, and 1 if the archive is not what it should be.
set -euo pipefail
release=$1/releases/download/$2 tag=$2 folder=$3

case $(uname -s) in
    Linux) os=linux ;;
    Darwin) os=darwin ;;
    *) os=windows ;;
esac
case $(uname -m) in
    x86_64) arch=amd64 ;;
    aarch64 | arm64) arch=arm64 ;;
    *) exit 3 ;;
esac
archive=podfit-$tag-$os-$arch.tar.gz

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
for file in SHA256SUMS "$archive"; do
    curl --fail --silent --show-error --location --retry 3 --output "$scratch/$file" "$release/$file" || exit 3
done

sum=(sha256sum)
command -v sha256sum > /dev/null || sum=(shasum -a 256)
actual=$("${sum[@]}" < "$scratch/$archive")
if ! grep -qxF "${actual%% *}  $archive" "$scratch/SHA256SUMS"; then
    echo "error: $archive does not have the checksum that its release lists" >&2
    exit 1
fi
mkdir -p "$folder"
(cd "$folder" && tar -xzf -) < "$scratch/$archive"
