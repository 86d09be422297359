name: release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  package:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update && sudo apt-get install --yes musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >> "$GITHUB_ENV"
      - run: rustup toolchain install stable --profile minimal --target "$TARGET" --no-self-update
      - run: python packaging/package.py --tag "$GITHUB_REF_NAME" --target "$TARGET" --out dist
      - name: Try the wheel
        run: |
          python -m pip install --no-index --find-links dist podfit
          podfit lint --cluster examples/cluster.yaml examples/shop
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/podfit-*

  publish:
    needs: package
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - name: Name the image, and log in to its registry
        run: |
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >> "$GITHUB_ENV"
          echo "VERSION=${GITHUB_REF_NAME#v}" >> "$GITHUB_ENV"
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
      # The released binary stands in for the Dockerfile's first stage.
      - name: Publish the image
        run: |
          for arch in amd64 arm64; do
            stage=$RUNNER_TEMP/$arch
            mkdir -p "$stage/src/target/release"
            tar -xzf "dist/podfit-v$VERSION-linux-$arch.tar.gz" -C "$stage/src/target/release" podfit
            docker buildx build --platform "linux/$arch" --build-context "build=$stage" --tag "$IMAGE:$VERSION-$arch" .
            docker push "$IMAGE:$VERSION-$arch"
          done
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
      - name: Publish the chart
        run: |
          sed -i "s|^  repository: podfit$|  repository: $IMAGE|" manifests/chart/values.yaml
          helm package manifests/chart --version "$VERSION" --app-version "$VERSION" --destination dist
          helm push "dist/podfit-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: Publish the archives, the wheels and the krew manifest
        run: |
          python3 packaging/package.py --krew "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --out dist
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes dist/*
