# shellcheck shell=bash
# The code has to match the argcomplete that the runner uses, so the runner prints it.
eval "$(verbs-conform completion bash)"
