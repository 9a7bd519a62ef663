"""`python -m topictilt`."""

from topictilt.cli import main

main()
