"""Tables and videos out."""
