# Before the floorplan: the die of `dexgen pnr`, in place of a square. With no CORE_UTILIZATION, the die is the user's own.
uplevel #0 [list source [file dirname [info script]]/dexgen.tcl]
set ::is_our_die [env_var_exists_and_non_empty CORE_UTILIZATION]
if {$::is_our_die} {
  lassign [die_and_core $::env(CORE_UTILIZATION)] ::env(DIE_AREA) ::env(CORE_AREA)
  unset ::env(CORE_UTILIZATION)
}
