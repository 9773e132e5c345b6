"""Reproduce the simulations of Neblik (2008) and of Li and Zou (2024), as tables and figures."""

import argparse
import sys
from pathlib import Path

from .reproduction import reproduce


def main(arguments: list[str] | None = None) -> None:
    """Run the command, and print the name of each file written."""
    parser = argparse.ArgumentParser(prog="python -m fastiter.studies", description=__doc__)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write")
    parser.add_argument(
        "--replications", type=int, default=1000, metavar="N", help="of each design (default 1000)"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="(default 0)")
    given = parser.parse_args(arguments)
    if given.replications < 2:
        parser.error(f"--replications must be 2 or more, not {given.replications}")
    if given.seed < 0:
        parser.error(f"--seed must be 0 or more, not {given.seed}")
    try:
        for path in reproduce(given.out, given.replications, given.seed):
            print(path)
    except (ImportError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
