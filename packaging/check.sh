#!/usr/bin/env bash
# Installs podfit in each way that the docs give, and has each copy judge a manifest outside the checkout.
# It builds in the debug profile, and needs git, curl and Python 3.11.
set -euo pipefail
cd "$(dirname "$0")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp examples/cluster.yaml examples/typo.yaml "$scratch"

judges() {
    local status=0
    (cd "$scratch" && "$1" lint --cluster cluster.yaml typo.yaml > report) || status=$?
    [ "$status" = 1 ] && grep 'checked fix: set disktype to ssd' "$scratch/report"
}

mkdir "$scratch/source"
tar -c --exclude=./target --exclude=./.git . | tar -x -C "$scratch/source"
git -C "$scratch/source" init --quiet
git -C "$scratch/source" add --all
git -C "$scratch/source" -c user.name=check -c user.email=check@example.com commit --quiet --message check

# With no package named, as the GitLab recipe has it. The checkout's build folder has the dependencies already.
cargo install --debug --locked --git "file://$scratch/source" --root "$scratch/cargo" \
    --target-dir "${CARGO_TARGET_DIR:-target}"
judges "$scratch/cargo/bin/podfit"

version=$("$scratch/cargo/bin/podfit" --version)
tag=v${version##* }
release=$scratch/releases/download/$tag
packaging/package.py --tag "$tag" --binary "$scratch/cargo/bin/podfit" --out "$release"
packaging/package.py --krew "file://$scratch" --out "$release"

python3 -m venv "$scratch/venv"
"$scratch/venv/bin/pip" install --quiet --disable-pip-version-check --no-index --find-links "$release" podfit
judges "$scratch/venv/bin/podfit"

packaging/download.sh "file://$scratch" "$tag" "$scratch/downloaded"
judges "$scratch/downloaded/podfit"

for archive in "$release"/*.tar.gz; do echo >> "$archive"; done
status=0
packaging/download.sh "file://$scratch" "$tag" "$scratch/altered" 2> /dev/null || status=$?
[ "$status" = 1 ] && [ ! -e "$scratch/altered" ]
