"""The output unit, which turns the array's sums into results in the SRAM.

sums --> mode --> second operand --> requantizers --> table --> writer
"""
