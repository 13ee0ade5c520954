# Floorplan and routing settings for Nangate45. Lengths are in µm.
set utilisation_percent @utilisation
set core_margin 2.8
set site FreePDK45_38x28_10R_NP_162NW_34O
set tap_cell WELLTAP_X1
set tap_distance 120
set filler_cells FILLCELL_*
set tie_pins {LOGIC0_X1/Z LOGIC1_X1/Z}
# Every clock gate gets a tree of its own, so larger buffers cost a tenth of the energy.
set clock_buffers {BUF_X2 BUF_X4}

set horizontal_pin_layers {metal3 metal5}
set vertical_pin_layers {metal2 metal4}
# A pin gets at least this much of the die's edge.
set pin_pitch 0.5

# Power: rails along the rows, and two layers of straps, each with its width and pitch.
set rail {metal1 0.17}
set straps {{metal4 0.48 40} {metal7 1.4 40}}

set signal_layers metal2-metal10
set clock_layers metal4-metal10
# The share of each layer's tracks that global routing leaves to detailed routing. The lowest two reach the pins.
set reserved_tracks {metal2-metal3 0.5 metal4-metal10 0.25}

# For estimates. The LEF's own capacitance leaves out the neighbouring wires.
set wire_ff_per_um 0.08
set signal_wire_layer metal3
set clock_wire_layer metal5

# Slew and load are kept this many percent under the library's limits, after placement and after global routing.
set placed_load_margin 50
set routed_load_margin 30

# Timing repair aims this far past zero slack, in ns, for what routing then takes back.
set setup_margin 0.04
set hold_margin 0.015
