"""What applies to every call of a run, as flags of the command and of pytest."""

LISTS = {
    "skip-layouts": "leave these layouts out",
    "extra-layouts": "try these layouts too: negative, huge",
    "skip-args": "leave the tensors of these names as they are",
    "scratch": "the arguments and results of these names may hold anything after a call",
}
TRITON, NO_BOUNDS = "triton-on-cpu", "no-bounds"
SWITCHES = {
    TRITON: "run Triton kernels and other code for CUDA on the CPU",
    NO_BOUNDS: "kernels may reach outside their tensors",
}
