"""The `wild` commands that train and score."""

from typer import Typer

app = Typer()
