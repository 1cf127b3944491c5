"""`python -m blasoff script.py`, and the `blasoff` command of a wheel."""

import argparse
import os
import signal
import sys
from typing import List

from ._library import installed


def _become_blasoff(arguments: List[str]) -> None:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(str(installed("bin/blasoff")), ["blasoff"] + arguments)


def command() -> None:
    _become_blasoff(sys.argv[1:])


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m blasoff", description="Runs a script as `blasoff run -- python` does.", allow_abbrev=False
    )
    for flag in ("--threshold", "--mode", "--report"):
        parser.add_argument(flag, help="as for blasoff run")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="as for blasoff run")
    parser.add_argument("-q", "--quiet", action="store_true", help="print no summary at the end")
    for flag, meaning in (("-m", "a module"), ("-c", "a line of code")):
        parser.add_argument(flag, nargs=argparse.REMAINDER, help=f"run {meaning}, as python does")
    parser.add_argument("script", nargs=argparse.REMAINDER, help="the script and its arguments")
    given = parser.parse_args()
    words = given.script
    if given.m:
        words = ["-m"] + given.m + words
    elif given.c:
        words = ["-c"] + given.c + words
    if not words:
        parser.error("name a script")
    flags = [f"--{key}={getattr(given, key)}" for key in ("threshold", "mode", "report") if getattr(given, key)]
    flags += [f"--set={setting}" for setting in given.set]
    _become_blasoff(["run"] + flags + ["--quiet"] * given.quiet + ["--", sys.executable] + words)


if __name__ == "__main__":
    main()
