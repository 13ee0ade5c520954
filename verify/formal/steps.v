// Storage that answers one step late, so that no loop through a latch or a clock gate is combinational.
// Inputs may rest for any number of steps, which lets everything settle.
module \$_DFF_P_ (input C, input D, output Q);
    wire earlier;
    \$_FF_ clock (.D(C), .Q(earlier));
    \$_FF_ state (.D(C & ~earlier ? D : Q), .Q(Q));
endmodule

module \$_DLATCH_P_ (input E, input D, output Q);
    \$_FF_ state (.D(E ? D : Q), .Q(Q));
endmodule
