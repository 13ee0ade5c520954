// External memory on an NPU's AXI4 port, with checks of the protocol. `Pins` has the ports as members, as Vtop does.
//
// With no stalls, its timing is this, where B is the bytes of the bus:
//  1. An address is taken at once, and any number of bursts may be in flight. They are answered in order.
//  2. A read's first beat can be taken `latency` clocks after its address, and a write's response `latency / 2` clocks
//     after its last beat. Neither is less than one clock. A write's beats are taken from the clock of its address on.
//  3. Each clock adds `bytes_per_clock` to a credit, which stops at `bytes_per_clock + B`. A beat in either direction
//     needs and costs B, whatever its strobes. A read beat is paid for when it is first offered.
//  4. When both directions have a beat and there is credit for one, they take turns.
// A read sees memory as it was at its address, and a write shows from its response on. So a missing wait is found out.
#pragma once
#include <algorithm>
#include <array>
#include <deque>

#include "protocol.h"

template <class Pins>
class Memory {
    static constexpr uint32_t B = sizeof(Pins::m_axi_rdata);
    static constexpr uint32_t INCR = 1, PAGE = 4096, SLVERR = 2;

  public:
    double bytes_per_clock = 12;
    uint64_t latency = 500;
    int64_t bad_read = -1, bad_write = -1;  // A beat that holds this address is answered with an error.
    uint64_t beats_read = 0, bytes_written = 0;

    // Put `size` bytes, which must stay in place, at `address`. An access to any other is a breach.
    void map(uint64_t address, uint8_t* data, uint64_t size, bool writable) {
        regions.push_back({address, size, data, writable});
    }
    void unmap() { regions.clear(); }

    // Have each channel stall on that share of the clocks. With an odd seed, a write's address also waits for its data.
    void stall(uint32_t seed, unsigned percent) {
        for (unsigned i = 0; i < stalls.size(); i++) stalls[i].start(8 * seed + i + 1, percent);
        waits_for_data = percent && seed % 2;
    }

    bool quiet() const { return reads.empty() && writes.empty() && responses.empty() && !requested; }

    // Forget all that is in flight, as a reset of the whole bus does.
    void reset(Pins& pins) {
        reads.clear(), writes.clear(), responses.clear(), ar.reset(), aw.reset(), w.reset();
        pins.m_axi_arready = pins.m_axi_awready = pins.m_axi_wready = pins.m_axi_rvalid = pins.m_axi_bvalid = 0;
        offering_read = offering_response = requested = false;
    }

    // Call once between rising edges: it reads the NPU's outputs, sets its inputs, and does what the next edge moves.
    void step(Pins& pins) {
        const bool stall_r = stalls[0].next(), stall_w = stalls[1].next(), stall_b = stalls[2].next();
        pins.m_axi_arready = !stalls[3].next();
        pins.m_axi_awready = !stalls[4].next() && (!waits_for_data || pins.m_axi_wvalid);
        requested = pins.m_axi_arvalid || pins.m_axi_awvalid || pins.m_axi_wvalid;
        if (pins.m_axi_arvalid && pins.m_axi_arready) take_read(pins);
        if (pins.m_axi_awvalid && pins.m_axi_awready) {
            check_burst(pins.m_axi_awaddr, pins.m_axi_awlen, pins.m_axi_awsize, pins.m_axi_awburst);
            writes.push_back({pins.m_axi_awaddr, pins.m_axi_awlen + 1u, pins.m_axi_awid});
        }

        credit = std::min(credit + bytes_per_clock, bytes_per_clock + B);
        bool reading = !offering_read && !stall_r && !reads.empty() && reads.front().due <= now && credit >= B;
        bool writing = pins.m_axi_wvalid && !stall_w && !writes.empty() && credit >= B;
        if (reading && writing && credit < 2 * B) writing = !(reading = reads_turn = !reads_turn);
        credit -= B * (reading + writing);

        answer_read(pins, reading);
        if ((pins.m_axi_wready = writing)) take_beat(pins);
        answer_write(pins, stall_b);
        ar.see(pins.m_axi_arvalid, pins.m_axi_arready, pins.m_axi_araddr, pins.m_axi_arlen, pins.m_axi_arid);
        aw.see(pins.m_axi_awvalid, pins.m_axi_awready, pins.m_axi_awaddr, pins.m_axi_awlen, pins.m_axi_awid);
        w.see(pins.m_axi_wvalid, pins.m_axi_wready, pins.m_axi_wdata, pins.m_axi_wstrb, pins.m_axi_wlast);
        now++;
    }

  private:
    struct Region {
        uint64_t address, size;
        uint8_t* data;
        bool writable;
    };
    struct ReadBeat {
        uint64_t due;
        uint32_t id;
        bool last, failed;
        std::array<uint8_t, B> data;
    };
    struct Write {
        uint64_t address;
        uint32_t beats, id;
        uint64_t due = 0;
        bool failed = false;
        std::vector<std::pair<uint8_t*, uint8_t>> bytes;
    };

    std::vector<Region> regions;
    std::deque<ReadBeat> reads;
    std::deque<Write> writes, responses;
    std::array<Stalls, 5> stalls;
    HeldBeat ar{"m_axi_ar"}, aw{"m_axi_aw"}, w{"m_axi_w"};
    uint64_t now = 0;
    double credit = 0;
    bool offering_read = false, offering_response = false, reads_turn = false, waits_for_data = false, requested = false;

    static bool holds(uint64_t beat, int64_t address) { return address >= 0 && uint64_t(address) / B == beat / B; }

    static void check_burst(uint64_t address, uint32_t length, uint32_t size, uint32_t burst) {
        require(burst == INCR && 1u << size == B, "a burst was not incrementing, or not as wide as the bus");
        require(address / B * B % PAGE + (length + 1) * B <= PAGE, "a burst crossed a 4 KiB boundary");
    }

    const Region& region_of(uint64_t address, bool writing) const {
        for (const Region& region : regions)
            if (address - region.address < region.size && (region.writable || !writing)) return region;
        throw Breach(writing ? "a byte outside the arena was written" : "a beat outside both regions was read");
    }

    void take_read(const Pins& pins) {
        check_burst(pins.m_axi_araddr, pins.m_axi_arlen, pins.m_axi_arsize, pins.m_axi_arburst);
        for (uint32_t i = 0; i <= pins.m_axi_arlen; i++) {
            const uint64_t address = pins.m_axi_araddr / B * B + i * B;
            const Region& region = region_of(address, false);
            const uint64_t offset = address - region.address;
            const bool failed = holds(address, bad_read);
            ReadBeat beat{now + std::max<uint64_t>(latency, 1), pins.m_axi_arid, i == pins.m_axi_arlen, failed};
            std::memcpy(beat.data.data(), region.data + offset, failed ? 0 : std::min<uint64_t>(B, region.size - offset));
            reads.push_back(beat);
        }
    }

    void answer_read(Pins& pins, bool offer) {
        if (offer) {
            const ReadBeat& beat = reads.front();
            std::memcpy(&pins.m_axi_rdata, beat.data.data(), B);
            pins.m_axi_rid = beat.id, pins.m_axi_rlast = beat.last, pins.m_axi_rresp = error(beat.failed, bad_read);
        }
        pins.m_axi_rvalid = offering_read |= offer;
        if (offering_read && pins.m_axi_rready) reads.pop_front(), offering_read = false, beats_read++;
    }

    void take_beat(const Pins& pins) {
        Write& write = writes.front();
        const uint64_t first = write.address / B * B;
        for (uint32_t i = 0; i < B; i++) {
            if (!(pins.m_axi_wstrb >> i & 1)) continue;
            require(first + i >= write.address, "a strobe was set below its burst's address");
            const Region& region = region_of(first + i, true);
            const uint8_t byte = reinterpret_cast<const uint8_t*>(&pins.m_axi_wdata)[i];
            write.bytes.emplace_back(region.data + (first + i - region.address), byte), bytes_written++;
        }
        write.failed |= holds(first, bad_write), write.address = first + B;
        require(pins.m_axi_wlast == !--write.beats, "wlast was not on a burst's last beat alone");
        if (write.beats) return;
        write.due = now + std::max<uint64_t>(latency / 2, 1);
        responses.push_back(std::move(write)), writes.pop_front();
    }

    void answer_write(Pins& pins, bool stalled) {
        if (!offering_response && !stalled && !responses.empty() && responses.front().due <= now) {
            const Write& write = responses.front();
            for (const auto& [place, byte] : write.bytes)
                if (!write.failed) *place = byte;
            pins.m_axi_bid = write.id, pins.m_axi_bresp = error(write.failed, bad_write), offering_response = true;
        }
        pins.m_axi_bvalid = offering_response;
        if (offering_response && pins.m_axi_bready) responses.pop_front(), offering_response = false;
    }

    // SLVERR for an even address, and DECERR for an odd one.
    static uint32_t error(bool failed, int64_t address) { return failed ? SLVERR + address % 2 : 0; }
};
