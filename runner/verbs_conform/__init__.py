"""The runner of verbs-conform: selects cases, schedules them, and gates their results."""

VERSION = "0.2.0"
