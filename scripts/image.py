"""Builds berth's container image, with no container engine: the program, its libraries and the trusted CAs.

The archive has the format of `docker save`. With --also it is an OCI archive too, with one image for each architecture.
The same files give the same bytes.
"""

import argparse
import hashlib
import io
import json
import re
import subprocess
import sys
import tarfile
from pathlib import Path

# By readelf's name: OCI's, and that of Debian's folder of libraries.
ARCHITECTURES = {
    "Advanced Micro Devices X86-64": ("amd64", "x86_64-linux-gnu"),
    "AArch64": ("arm64", "aarch64-linux-gnu"),
}
# The program loads libcurl when it needs it. The others are for NVIDIA's library, which the agent loads from the host.
LOADED_LATER = ["libcurl.so.4", "libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"]
AUTHORITIES = Path("/etc/ssl/certs/ca-certificates.crt")  # For the clouds.
OCI = "application/vnd.oci.image"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False, env={"PATH": "/usr/bin:/bin"}).stdout


def read_elf(path: Path, pattern: str) -> list[str]:
    return re.findall(pattern, output_of("readelf", "--file-header", "--program-headers", "--dynamic", path))


def architecture_of(program: Path) -> tuple[str, str]:
    return ARCHITECTURES[read_elf(program, r"Machine: +(.*)")[0]]


def libraries_of(program: Path, root: Path) -> dict[str, Path]:
    """By their paths in the image."""
    triplet = architecture_of(program)[1]

    def find(name: str) -> str:
        for folder in (f"lib/{triplet}", f"usr/lib/{triplet}", "usr/lib64", "usr/lib"):
            if (root / folder / name).exists():
                return f"{folder}/{name}"
        sys.exit(f"image.py: {name} is missing in {root}; install it")

    needed = r"\(NEEDED\).*\[(.*)]"
    (loader,) = read_elf(program, r"interpreter: /(.*)]")
    found = {loader: root / find(Path(loader).name)}
    names = [*LOADED_LATER, *read_elf(program, needed)]
    for name in names:
        if (path := find(name)) not in found:
            found[path] = root / path
            names += read_elf(root / path, needed)
    return found


def licences_of(libraries: list[str], root: Path) -> dict[str, Path]:
    """Packages have the same names on each architecture, so this machine's dpkg can say whose a library is."""
    if not Path("/usr/bin/dpkg-query").exists():
        return {}
    owners = output_of("dpkg-query", "--search", *(f"*/{Path(library).name}" for library in libraries))
    packages = {line.partition(":")[0] for line in owners.splitlines()}
    packages |= set(output_of(Path(__file__).with_name("install-packages.sh"), "--list", "libraries").split())
    notices = (f"usr/share/doc/{package}/copyright" for package in packages)
    return {notice: root / notice for notice in notices if (root / notice).exists()}


def pack(files: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for folder in sorted({str(parent) for name in files for parent in Path(name).parents} - {"."}):
            entry = tarfile.TarInfo(folder)
            entry.type, entry.mode = tarfile.DIRTYPE, 0o755
            archive.addfile(entry)
        for name, data in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(data), 0o755 if data.startswith(b"\x7fELF") else 0o644
            archive.addfile(entry, io.BytesIO(data))
    return packed.getvalue()


def digest_of(data: bytes) -> str:
    return "sha256:" + hashlib.sha256(data).hexdigest()


def build_image(program: Path, root: Path) -> tuple[bytes, bytes]:
    """Its config and its one layer."""
    libraries = libraries_of(program, root)
    files = {"usr/bin/berth": program} | libraries | licences_of(list(libraries), root)
    if AUTHORITIES.exists():
        files[str(AUTHORITIES)[1:]] = AUTHORITIES
    layer = pack({name: path.read_bytes() for name, path in sorted(files.items())})
    settings = {
        "os": "linux",
        "architecture": architecture_of(program)[0],
        "config": {"Entrypoint": ["/usr/bin/berth"], "User": "65532:65532", "Env": ["PATH=/usr/bin"]},
        "rootfs": {"type": "layers", "diff_ids": [digest_of(layer)]},
    }
    return json.dumps(settings).encode(), layer


def archive_one(config: bytes, layer: bytes, name: str) -> bytes:
    config_name = hashlib.sha256(config).hexdigest() + ".json"
    manifest = [{"Config": config_name, "RepoTags": [name], "Layers": ["layer.tar"]}]
    return pack({"manifest.json": json.dumps(manifest).encode(), config_name: config, "layer.tar": layer})


def archive_several(images: list[tuple[bytes, bytes]], name: str) -> bytes:
    files: dict[str, bytes] = {}

    def path_of(data: bytes) -> str:
        return "blobs/" + digest_of(data).replace(":", "/")

    def add(kind: str, data: bytes) -> dict[str, object]:
        files[path_of(data)] = data
        return {"mediaType": f"{OCI}.{kind}", "digest": digest_of(data), "size": len(data)}

    def encode(kind: str, **fields: object) -> bytes:
        return json.dumps({"schemaVersion": 2, "mediaType": f"{OCI}.{kind}", **fields}).encode()

    manifests = []
    for config, layer in images:
        manifest = encode("manifest.v1+json", config=add("config.v1+json", config), layers=[add("layer.v1.tar", layer)])
        platform = {"os": "linux", "architecture": json.loads(config)["architecture"]}
        manifests.append(add("manifest.v1+json", manifest) | {"platform": platform})
    index = add("index.v1+json", encode("index.v1+json", manifests=manifests))
    index["annotations"] = {"org.opencontainers.image.ref.name": name}
    files["index.json"] = encode("index.v1+json", manifests=[index])
    files["oci-layout"] = json.dumps({"imageLayoutVersion": "1.0.0"}).encode()
    # A Docker that reads no index loads the first.
    first = {"Config": path_of(images[0][0]), "RepoTags": [name], "Layers": [path_of(images[0][1])]}
    return pack(files | {"manifest.json": json.dumps([first]).encode()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("archive", type=Path)
    parser.add_argument("name", nargs="?", metavar="NAME:TAG")
    parser.add_argument("--also", nargs=2, type=Path, metavar=("PROGRAM", "ROOT"), help="of another architecture")
    options = parser.parse_args()
    name = options.name or "berth:" + output_of(options.program.resolve(), "version").split()[-1]
    image = build_image(options.program, Path("/"))
    archive = archive_several([image, build_image(*options.also)], name) if options.also else archive_one(*image, name)
    print(f"{options.archive}: {name}, {options.archive.write_bytes(archive) >> 20} MiB")


if __name__ == "__main__":
    main()
