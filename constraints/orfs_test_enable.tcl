# Before loads are repaired. That repair passes over constants, and would leave one wire to drive every clock gate.
# Later steps read the constraints afresh.
unset_case_analysis [get_ports test_enable]
