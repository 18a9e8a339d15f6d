"""How fast the suite is. docs/speed.md has the method and the figures."""
