"""The gatherer, which turns a command's windows in the SRAM into pieces for the array, or into their maxima.

walker --> clipper --> SRAM --> masks --> queue --> the array, or the running maximum
"""
