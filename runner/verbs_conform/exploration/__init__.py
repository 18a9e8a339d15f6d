"""`verbs-conform explore`: the runner's half of docs/explore.md."""
