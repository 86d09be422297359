#!/usr/bin/env python3
"""Makes the files of a release: for each target an archive and a wheel, and their checksums and krew manifest."""

from __future__ import annotations

import argparse
import base64
import gzip
import hashlib
import io
import json
import os
import struct
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
VERSION: str = PACKAGE["version"]


class Platform(NamedTuple):
    """A target as Kubernetes names it, and as a wheel does."""

    os: str
    arch: str
    wheel: str


PLATFORMS = {
    "x86_64-unknown-linux-musl": Platform("linux", "amd64", "manylinux_2_17_x86_64.musllinux_1_1_x86_64"),
    "aarch64-unknown-linux-musl": Platform("linux", "arm64", "manylinux_2_17_aarch64.musllinux_1_1_aarch64"),
    "x86_64-unknown-linux-gnu": Platform("linux", "amd64", "manylinux_2_17_x86_64.musllinux_1_1_x86_64"),
    "aarch64-unknown-linux-gnu": Platform("linux", "arm64", "manylinux_2_17_aarch64.musllinux_1_1_aarch64"),
    "x86_64-apple-darwin": Platform("darwin", "amd64", "macosx_10_12_x86_64"),
    "aarch64-apple-darwin": Platform("darwin", "arm64", "macosx_11_0_arm64"),
    "x86_64-pc-windows-msvc": Platform("windows", "amd64", "win_amd64"),
}


def program_name(platform: Platform) -> str:
    return "podfit.exe" if platform.os == "windows" else "podfit"


def archive_name(platform: Platform) -> str:
    return f"podfit-v{VERSION}-{platform.os}-{platform.arch}.tar.gz"


def host_target() -> str:
    about = subprocess.run(["rustc", "-vV"], check=True, capture_output=True, text=True).stdout
    return next(line.removeprefix("host: ") for line in about.splitlines() if line.startswith("host: "))


def compile_binary(target: str, profile: str) -> Path:
    environment = dict(os.environ)
    # macOS has no static C library. With --target, the flag leaves build scripts and macros alone.
    if PLATFORMS[target].os != "darwin":
        environment["RUSTFLAGS"] = f"{environment.get('RUSTFLAGS', '')} -C target-feature=+crt-static"
    command = ["cargo", "build", "--locked", "--bin=podfit", f"--profile={profile}", f"--target={target}"]
    command.append("--message-format=json-render-diagnostics")
    built = subprocess.run(command, cwd=ROOT, env=environment, check=True, stdout=subprocess.PIPE, text=True)
    return Path(next(path for line in built.stdout.splitlines() if (path := json.loads(line).get("executable"))))


def needs_loader(binary: bytes) -> bool:
    """Whether it is a 64-bit ELF file with a PT_INTERP header, and so is not static."""
    if not binary.startswith(b"\x7fELF"):
        return False
    (table,), (size, count) = struct.unpack_from("<Q", binary, 32), struct.unpack_from("<HH", binary, 54)
    return any(struct.unpack_from("<I", binary, table + index * size) == (3,) for index in range(count))


def write_archive(out: Path, platform: Platform, binary: bytes) -> Path:
    """Times and owners are left out, so that the same binary gives the same archive."""
    files = {program_name(platform): binary, **{name: (ROOT / name).read_bytes() for name in ("LICENSE", "README.md")}}
    path = out / archive_name(platform)
    with gzip.GzipFile(path, "wb", 6, mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755 if content is binary else 0o644
            archive.addfile(entry, io.BytesIO(content))
    return path


def write_wheel(out: Path, platform: Platform, tag: str, binary: bytes) -> Path:
    """An installer puts whatever is in `.data/scripts` on the PATH, so the wheel needs no Python code."""
    stem = f"podfit-{VERSION.replace('-', '')}"
    metadata = [
        "Metadata-Version: 2.4",
        "Name: podfit",
        f"Version: {VERSION.replace('-', '')}",
        f"Summary: {PACKAGE['description']}",
        f"License-Expression: {PACKAGE['license']}",
        "License-File: LICENSE",
        "Description-Content-Type: text/markdown",
        "",
        (ROOT / "README.md").read_text(encoding="utf-8"),
    ]
    tags = [f"Tag: py3-none-{each}" for each in tag.split(".")]
    wheel = ["Wheel-Version: 1.0", "Generator: podfit", "Root-Is-Purelib: false", *tags, ""]
    files = {
        f"{stem}.data/scripts/{program_name(platform)}": binary,
        f"{stem}.dist-info/METADATA": "\n".join(metadata).encode(),
        f"{stem}.dist-info/WHEEL": "\n".join(wheel).encode(),
        f"{stem}.dist-info/licenses/LICENSE": (ROOT / "LICENSE").read_bytes(),
    }
    record = ""
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        record += f"{name},sha256={digest},{len(content)}\n"
    files[f"{stem}.dist-info/RECORD"] = f"{record}{stem}.dist-info/RECORD,,\n".encode()
    path = out / f"{stem}-py3-none-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3
            entry.external_attr = (0o100755 if content is binary else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


def sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def write_checksums(out: Path) -> Path:
    files = sorted(path for path in out.glob("podfit*") if path.is_file())
    path = out / "SHA256SUMS"
    path.write_bytes("".join(f"{sha256(file)}  {file.name}\n" for file in files).encode())
    return path


def write_krew_manifest(out: Path, repository: str) -> Path:
    """It is written as JSON, which is YAML too."""
    present = sorted({it for it in PLATFORMS.values() if (out / archive_name(it)).is_file()})
    if not present:
        sys.exit(f"{out} holds no archive of version {VERSION}")
    platforms = [
        {
            "selector": {"matchLabels": {"os": platform.os, "arch": platform.arch}},
            "uri": f"{repository}/releases/download/v{VERSION}/{archive_name(platform)}",
            "sha256": sha256(out / archive_name(platform)),
            "bin": program_name(platform),
        }
        for platform in present
    ]
    spec = {
        "version": f"v{VERSION}",
        "homepage": repository,
        "shortDescription": "Find Pods that no node can run",
        "description": f"{PACKAGE['description']}.",
        "platforms": platforms,
    }
    plugin = {"apiVersion": "krew.googlecontainertools.github.com/v1alpha2", "kind": "Plugin"}
    path = out / "podfit.yaml"
    path.write_text(json.dumps({**plugin, "metadata": {"name": "podfit"}, "spec": spec}, indent=2) + "\n")
    return path


def package(out: Path, target: str, profile: str, built: Path | None) -> list[Path]:
    if target not in PLATFORMS:
        sys.exit(f"{target} is none of the targets of a release: {', '.join(PLATFORMS)}")
    platform, binary = PLATFORMS[target], (built or compile_binary(target, profile)).read_bytes()
    tag = platform.wheel
    if needs_loader(binary):
        if not built:
            sys.exit(f"the binary for {target} did not come out static")
        print(f"warning: {built} is not static, so its packages are for systems like this one", file=sys.stderr)
        tag = f"linux_{target.split('-')[0]}"
    return [write_archive(out, platform, binary), write_wheel(out, platform, tag, binary)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=ROOT / "target" / "dist", help="default: target/dist")
    parser.add_argument("--target", help="a Rust target; default: this machine's")
    parser.add_argument("--profile", default="release", help="a Cargo profile; default: release")
    parser.add_argument("--binary", type=Path, help="package this binary, and compile nothing")
    parser.add_argument(
        "--krew", metavar="URL", help="only write the krew manifest, for the repository at this address"
    )
    parser.add_argument("--tag", help="fail unless this is the tag of the version in Cargo.toml")
    arguments = parser.parse_args()
    if arguments.tag not in (None, f"v{VERSION}"):
        sys.exit(f"the tag is {arguments.tag}, but Cargo.toml has the version {VERSION}")
    if arguments.binary and not arguments.binary.is_file():
        sys.exit(f"there is no file {arguments.binary}")
    out: Path = arguments.out
    out.mkdir(parents=True, exist_ok=True)
    if arguments.krew:
        written = [write_krew_manifest(out, arguments.krew.rstrip("/"))]
    else:
        written = package(out, arguments.target or host_target(), arguments.profile, arguments.binary)
    print(*written, write_checksums(out), sep="\n")


if __name__ == "__main__":
    main()
