"""What the hardware must compute: references, stimulus, benches and simulators."""
