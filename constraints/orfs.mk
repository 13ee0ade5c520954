# Written by dexgen. In the flow folder of OpenROAD-flow-scripts, run: make DESIGN_CONFIG=/path/to/this/config.mk
HERE := $(abspath $(dir $(lastword $(MAKEFILE_LIST))))

export PLATFORM = @platform
export DESIGN_NAME = @top
export DESIGN_NICKNAME = @nickname
export SDC_FILE = $(HERE)/@sdc
export ABC_CLOCK_PERIOD_IN_PS = @period_ps
export CORE_UTILIZATION = @utilisation
export PLACE_DENSITY_LB_ADDON = 0.1
export TNS_END_PERCENT = 100
export SYNTH_MEMORY_MAX_BITS = @memory_bits
@lists
