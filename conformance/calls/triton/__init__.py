"""Triton kernels, and the code for CUDA around them, on the CPU."""
