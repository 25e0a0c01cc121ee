"""The built-in targets. Each file is one, and its `target` is the Target.

Where a name has a colon, `target` is a function of what follows it.
"""

VARIANTS = {
    "device": ("cpu", "cuda", "mps", "xpu"),  # or any other that --import registers
    "demo": (
        "view-needs-contiguous",
        "reshape-always-contiguous",
        "transpose-never-contiguous",
        "transpose-is-view",
        "expand-is-repeat",
        "clone-is-contiguous",
        "always-runtime-error",
    ),
}
