"""What firmware sees: the registers, and the states from `start` to the interrupt."""
