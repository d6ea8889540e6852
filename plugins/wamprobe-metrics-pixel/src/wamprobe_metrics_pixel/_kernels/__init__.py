"""Numba's source of the kernels. Each module's `KERNEL` is imported only to be compiled.

Kernels take addresses and whole numbers, allocate nothing and check no bounds.
"""
