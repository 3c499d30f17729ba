"""Lets ``python -m codedlight`` stand for the command."""

from codedlight.app.cli import main

main()
