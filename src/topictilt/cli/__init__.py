"""The command line. It alone prints."""

from topictilt.cli.running import main

__all__ = ["main"]
