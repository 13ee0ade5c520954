# Written by dexgen. In the flow folder of OpenROAD-flow-scripts, run: make DESIGN_CONFIG=/path/to/this/config.mk
HERE := $(abspath $(dir $(lastword $(MAKEFILE_LIST))))

export PLATFORM = nangate45
export DESIGN_NAME = dex_pe
export DESIGN_NICKNAME = dex_pe_3c49d1a5
export SDC_FILE = $(HERE)/../constraints/design.sdc
export ABC_CLOCK_PERIOD_IN_PS = 2000
export CORE_UTILIZATION = 40
export PLACE_DENSITY_LB_ADDON = 0.1
export TNS_END_PERCENT = 100
export SYNTH_MEMORY_MAX_BITS = 4096
export VERILOG_FILES = \
    $(HERE)/../rtl/dex_sequencer.v \
    $(HERE)/clock_gate.v \
    $(HERE)/../rtl/dexgen_register_65.v \
    $(HERE)/../rtl/dexgen_decoder_1_to_2_equal.v \
    $(HERE)/../rtl/dexgen_write_latch_64.v \
    $(HERE)/../rtl/dexgen_decoder_1_to_2_up_to.v \
    $(HERE)/../rtl/dexgen_decoder_2_to_2_below.v \
    $(HERE)/../rtl/dexgen_decoder_2_to_2_equal.v \
    $(HERE)/../rtl/dexgen_decoder_3_to_8_up_to.v \
    $(HERE)/../rtl/dexgen_decoder_3_to_8_below.v \
    $(HERE)/../rtl/dexgen_decoder_3_to_8_equal.v \
    $(HERE)/../rtl/dex_feeder_8.v \
    $(HERE)/../rtl/dexgen_weight_row_64.v \
    $(HERE)/../rtl/dexgen_register_11.v \
    $(HERE)/../rtl/dexgen_lane_selectors_8.v \
    $(HERE)/../rtl/dexgen_half_adder.v \
    $(HERE)/../rtl/dexgen_full_adders_2.v \
    $(HERE)/../rtl/dexgen_full_adders_1.v \
    $(HERE)/../rtl/dexgen_full_adders_3.v \
    $(HERE)/../rtl/dexgen_adder_12.v \
    $(HERE)/../rtl/dexgen_adder_tree_9x8_to_12_d7acbb.v \
    $(HERE)/../rtl/dexgen_register_12.v \
    $(HERE)/../rtl/dex_group_8.v \
    $(HERE)/../rtl/dex_length_2x8.v \
    $(HERE)/../rtl/dexgen_adder_9.v \
    $(HERE)/../rtl/dexgen_adder_tree_2x8_to_9_35e55f.v \
    $(HERE)/../rtl/dexgen_register_9.v \
    $(HERE)/../rtl/dexgen_register_4.v \
    $(HERE)/../rtl/dexgen_register_7.v \
    $(HERE)/../rtl/dexgen_ogf.v \
    $(HERE)/../rtl/dex_stage2_2x8.v \
    $(HERE)/../rtl/dex_exits_end_sign_prune_skip.v \
    $(HERE)/../rtl/dexgen_register_37.v \
    $(HERE)/../rtl/dexgen_decoder_5_to_21_equal.v \
    $(HERE)/../rtl/dexgen_register_42.v \
    $(HERE)/../rtl/dex_controller.v \
    $(HERE)/../rtl/dex_pe.v
