"""What a script needs that this machine lacks. Each interpreter is asked once."""

import shlex
import shutil
import subprocess
from functools import cache

# The host's own needs.
_R_PACKAGES = ("jsonlite", "Matrix")
_PYTHON_PACKAGES = ("numpy", "scipy")

_LIST_R_PACKAGES = "writeLines(.packages(all.available = TRUE))"
_FIND_MODULES = "import sys, importlib.util as u; print(*(m for m in sys.argv[1:] if u.find_spec(m)))"


def probe_r(name: str, packages: tuple[str, ...], install: str) -> str | None:
    """Return what an R script lacks and how to install it, or None."""
    if not (rscript := shutil.which("Rscript")):
        return f"{name} needs R, but Rscript is not on PATH; install R (on Debian: apt-get install r-base)"
    present, failure = _ask(rscript, "-e", _LIST_R_PACKAGES)
    absent = [package for package in dict.fromkeys(_R_PACKAGES + packages) if package not in present]
    names = ", ".join(f'"{package}"' for package in absent)
    command = install or f"""Rscript -e 'install.packages("BiocManager"); BiocManager::install(c({names}))'"""
    return _verdict(name, rscript, failure, absent, command)


def probe_python(name: str, python: str, packages: tuple[str, ...], install: str) -> str | None:
    """Return what a script for another Python lacks and how to install it, or None."""
    if not shutil.which(python):
        advice = f"install it with: {install}" if install else "create it, or correct the method's python=..."
        return f"{name} needs the interpreter {python}, which is not there; {advice}"
    modules = dict.fromkeys(package.partition(".")[0] for package in _PYTHON_PACKAGES + packages)
    present, failure = _ask(python, "-c", _FIND_MODULES, *modules)
    absent = [module for module in modules if module not in present]
    return _verdict(
        name, python, failure, absent, install or shlex.join([python, "-m", "pip", "install", *absent])
    )


def _verdict(name: str, program: str, failure: str, absent: list[str], command: str) -> str | None:
    if failure:
        return f"{name} needs {program}, which does not start: {failure}"
    return f"{name} needs {', '.join(absent)} for {program}; install with: {command}" if absent else None


@cache
def _ask(*command: str) -> tuple[frozenset[str], str]:
    """Return the words that a command prints, and why it failed if it did."""
    try:
        answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired) as error:
        return frozenset(), str(error)
    failure = (answer.stderr.strip() or f"exit status {answer.returncode}") if answer.returncode else ""
    return frozenset(answer.stdout.split()), failure
