# In a design this large, one update of the timing takes seconds, and a repair needs thousands. Most of its late paths are
# late only by the estimate, which puts long wires on a thin layer. So they get thick layers first, and repairs after.
set is_large [expr {[llength [$block getInsts]] > 200000}]
