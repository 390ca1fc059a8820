"""`wild predict` and `wild import`."""

from typer import Typer

app = Typer()
