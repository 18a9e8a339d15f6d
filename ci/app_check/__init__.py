"""Checks the predictions of `verbs-conform apps` against the real programs."""
