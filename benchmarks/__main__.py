"""Runs the suites: every module here that has a `run(bench)`."""

import argparse
import compileall
import os
import pkgutil
import platform
import random
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.timing import ROOT, Bench


def main() -> None:
    modules = [
        import_module(f"benchmarks.{found.name}")
        for found in pkgutil.iter_modules([str(Path(__file__).parent)])
        if found.name != "__main__"
    ]
    suites = {m.__name__.split(".")[1]: m.run for m in modules if hasattr(m, "run")}
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("suites", nargs="*", help=f"Default: all of {', '.join(suites)}.")
    parser.add_argument("--scale", type=int, nargs="+", default=[1, 10], help="Default: 1 10.")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="Default: new.")
    options = parser.parse_args()
    if unknown := set(options.suites) - set(suites):
        parser.error(f"no such suite: {', '.join(sorted(unknown))}")
    for package in ("coverage_core", "dashboard"):  # as pip does when it installs them
        compileall.compile_dir(ROOT / package, quiet=2)
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, seed {options.seed}")
    for name in options.suites or suites:
        for scale in options.scale:
            print(f"\n{name} ×{scale}\n\n| work | interface | s | CPU s | peak MB |\n{'|---' * 5}|")
            with TemporaryDirectory(prefix="skillcov-bench-") as folder:
                suites[name](Bench(Path(folder), scale, options.seed))


if __name__ == "__main__":
    main()
