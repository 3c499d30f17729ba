"""Fails if the wheel lacks a file of the package's folders, or if its weights are too large."""

import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

MAX_WEIGHTS_BYTES = 10_000_000

folders = tomllib.loads(Path("pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"]
expected = {
    package.replace(".", "/") + path.removeprefix(folder)
    for package, folder in folders.items()
    for path in subprocess.check_output(["git", "ls-files", folder], text=True).splitlines()
}
with zipfile.ZipFile(sys.argv[1]) as wheel:
    sizes = {item.filename: item.file_size for item in wheel.infolist() if item.filename.startswith("codedlight/")}
if different := expected ^ set(sizes):
    sys.exit(f"The wheel and the tree differ in: {', '.join(sorted(different))}")
if (weights := sum(size for name, size in sizes.items() if "/weights/" in name)) > MAX_WEIGHTS_BYTES:
    sys.exit(f"The weights take {weights} bytes, and the limit is {MAX_WEIGHTS_BYTES}.")
print(f"The wheel holds all {len(sizes)} files, with {weights / 1e6:.1f} MB of weights.")
