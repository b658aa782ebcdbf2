"""Python environments for libraries that do not install on this interpreter."""

import sys
from importlib.util import find_spec
from pathlib import Path

from backforth.errors import BackforthError
from backforth.paths import get_tool_directory
from backforth.utils.process import install_once, run_command


def install_environment(
    name: str, pythons: str, requirements: str, description: str, *, require_hashes: bool = False
) -> Path:
    """Return the interpreter of environment `name` in the user's cache. The first call installs it.

    `requirements` lists every package, since no dependency is resolved.
    """
    if not find_spec("uv"):
        raise BackforthError(f"Installing {description} needs the extra backforth[workflow].")
    directory = get_tool_directory(name)
    environment, marker = directory / "environment", directory / "installed"
    python, uv = environment / "bin/python", [sys.executable, "-m", "uv", "--quiet"]

    def install_packages() -> None:
        print(f"Installing {description} in {directory}.", file=sys.stderr)
        marker.unlink(missing_ok=True)
        run_command([*uv, "venv", "--clear", "--no-project", "--python", pythons, environment])
        options = ["--no-deps", *["--require-hashes"] * require_hashes, "-p", python, "-r", "-"]
        run_command([*uv, "pip", "install", *options], [requirements.encode()])
        marker.touch()

    install_once(directory, lambda: marker.exists() and python.exists(), install_packages)
    return python
