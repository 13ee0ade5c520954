"""The shell's driver, its clock-exact model and its benches; and the model of several outputs."""
