"""Place and route with OpenROAD. Each Tcl file here is one step."""
