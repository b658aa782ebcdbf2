"""Marian's own wheel. It is built for Python 3.12 at most, so it has its own environment."""

from backforth.errors import BackforthError
from backforth.utils.environments import install_environment

WHEEL_VERSION = "1.12.42"
_PYTHONS = ">=3.11,<3.13"
_REQUIREMENT = (
    f"pymarian=={WHEEL_VERSION}"
    " --hash=sha256:47a6674303bc1fd2250e388aad90f6e1dbe1d5a40b850a18c8c4f2a33cc44b52"
    " --hash=sha256:e0d0ff8fb885364ca32ed66ca6e1976dec3557fad528a4cf183aac4f3c1453ea"
)
# All that `python -m pymarian` does, without the libraries that its package imports first.
_MAIN = "import sys, _pymarian; sys.exit(_pymarian.main(sys.argv[1:]))"


def get_wheel_command() -> list[str]:
    """Return the command that runs the wheel's Marian. The first call installs it."""
    try:
        name = f"pymarian-{WHEEL_VERSION}"
        python = install_environment(
            name, _PYTHONS, _REQUIREMENT, "Marian (1 GB)", require_hashes=True
        )
    except BackforthError as error:
        raise BackforthError(
            "Marian's wheel could not be installed. It needs Linux on x86-64, and the network "
            f"once. Or set hardware.marian to the directory of your own build.\n{error}"
        ) from error
    return [str(python), "-I", "-c", _MAIN]
