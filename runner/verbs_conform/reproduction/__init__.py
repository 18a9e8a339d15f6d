"""Reproducers: small C programs that show a bug. docs/reproducing.md describes the method."""
