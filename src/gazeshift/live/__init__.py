"""The live loop and its page. It trains in a subprocess."""
