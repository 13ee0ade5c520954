# The platform's layers for global routing, with the tracks that `dexgen pnr` keeps back for detailed routing.
uplevel #0 [list source [file dirname [info script]]/dexgen.tcl]
source $::env(PLATFORM_DIR)/fastroute.tcl
foreach reserved $::reserved_tracks { set_global_routing_layer_adjustment {*}$reserved }
