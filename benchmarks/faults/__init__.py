"""Planted faults: each is eager PyTorch with one op that is wrong under one `if`.

stridecheck run --time 20 --target benchmarks/faults/slicing.py:narrow_forgets_offset
"""
