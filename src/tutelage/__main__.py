"""The `tutelage` command, and `python -m tutelage` for torchrun."""

import sys

from tutelage import cli


def main() -> None:
    trains = {"distill", "score", "compare"}.intersection(sys.argv[1:2])
    if trains and "--help" not in sys.argv:
        from tutelage.process import tune_process

        tune_process()
    cli.main()


if __name__ == "__main__":
    main()
