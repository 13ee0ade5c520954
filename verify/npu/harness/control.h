// A processor's side of an NPU's AXI4-Lite port: one access at a time, with checks of the protocol.
#pragma once
#include <array>

#include "protocol.h"

template <class Pins>
class Control {
    static constexpr unsigned PATIENCE = 2000;

  public:
    uint32_t word = 0, response = 0;  // Of the last access.

    // Begin an access, and then `step` while it is `busy`.
    void write(uint32_t address, uint32_t data, uint32_t strobes = 15) {
        offset = address, word = data, bytes = strobes, waited = 0, left[AW] = left[W] = left[B] = true;
    }
    void read(uint32_t address) { offset = address, waited = 0, left[AR] = left[R] = true; }
    bool busy() const { return left[B] || left[R]; }

    void stall(uint32_t seed, unsigned percent) {
        for (unsigned i = 0; i < CHANNELS; i++) stalls[i].start(~(8 * seed + i), percent);
    }

    void reset(Pins& pins) {
        left = {}, offered = {}, b.reset(), r.reset();
        pins.s_axil_awvalid = pins.s_axil_wvalid = pins.s_axil_arvalid = pins.s_axil_bready = pins.s_axil_rready = 0;
    }

    // Call once between rising edges.
    void step(Pins& pins) {
        require(!pins.s_axil_bvalid || (left[B] && !left[AW] && !left[W]), "s_axil answered a write that was not made");
        require(!pins.s_axil_rvalid || (left[R] && !left[AR]), "s_axil answered a read that was not made");
        require(!busy() || ++waited < PATIENCE, "an access to the registers was never answered");
        pins.s_axil_awaddr = pins.s_axil_araddr = offset, pins.s_axil_wdata = word, pins.s_axil_wstrb = bytes;
        offer(AW, pins.s_axil_awvalid, pins.s_axil_awready);
        offer(W, pins.s_axil_wvalid, pins.s_axil_wready);
        offer(AR, pins.s_axil_arvalid, pins.s_axil_arready);
        pins.s_axil_bready = left[B] && !stalls[B].next(), pins.s_axil_rready = left[R] && !stalls[R].next();
        b.see(pins.s_axil_bvalid, pins.s_axil_bready, pins.s_axil_bresp);
        r.see(pins.s_axil_rvalid, pins.s_axil_rready, pins.s_axil_rresp, pins.s_axil_rdata);
        if (pins.s_axil_bvalid && pins.s_axil_bready) response = pins.s_axil_bresp, left[B] = false;
        if (pins.s_axil_rvalid && pins.s_axil_rready)
            response = pins.s_axil_rresp, word = pins.s_axil_rdata, left[R] = false;
    }

  private:
    enum Channel { AW, W, B, AR, R, CHANNELS };
    std::array<bool, CHANNELS> left{}, offered{};
    std::array<Stalls, CHANNELS> stalls;
    HeldBeat b{"s_axil_b"}, r{"s_axil_r"};
    uint32_t offset = 0, bytes = 0, waited = 0;

    void offer(Channel channel, uint8_t& valid, bool ready) {
        valid = offered[channel] = left[channel] && (offered[channel] || !stalls[channel].next());
        if (valid && ready) left[channel] = offered[channel] = false;
    }
};
