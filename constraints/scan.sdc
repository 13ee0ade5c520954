
# These are the constraints of normal operation. A test mode needs its own, once scan chains are in.
set_case_analysis 0 [get_ports test_enable]
