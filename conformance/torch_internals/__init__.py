"""Every private name of torch's that the checkers use.

They hold from torch 2.5 to 2.14, unless a comment says otherwise. `make test-versions` tries them.
A target's own file names the part of torch that it checks, since scripts copy that file's code.
"""
