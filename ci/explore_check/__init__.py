"""Measures what `verbs-conform explore` finds, and that it spares a correct device."""
