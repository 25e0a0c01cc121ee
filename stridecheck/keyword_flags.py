"""The keywords of `check_layouts` that are lists, as flags of the command and of pytest."""

LISTS = {
    "skip-layouts": "leave these layouts out",
    "extra-layouts": "try these layouts too: negative",
    "skip-args": "leave the tensors of these names as they are",
    "scratch": "the arguments and results of these names may hold anything after a call",
}
