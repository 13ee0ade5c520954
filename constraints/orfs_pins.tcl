# Before the design's pins are placed: none goes behind a macro.
uplevel #0 [list source [file dirname [info script]]/dexgen.tcl]
set ::env(PLACE_PINS_ARGS) [concat [env_var_or_empty PLACE_PINS_ARGS] [behind_macros]]
