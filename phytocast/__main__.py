"""The command line: ``phytocast``, or ``python -m phytocast``."""

from jobs.cli import main

__all__ = ["main"]

if __name__ == "__main__":
    main()
