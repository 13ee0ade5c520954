// Plays a script on an NPU's pins, a clock at a time. script.py says what its operations do and what they record.
#pragma once
#include "control.h"
#include "memory.h"

template <class Pins>
class Player {
    enum Code : int64_t { UNMAP, MAP, TIMING, STALLS, FAULTS, WRITE, READ, POLL, WAIT, RESET };
    struct Operation {
        int64_t code, a, b, c, d;
        int64_t value, response, clock, irq, quiet, beats_read, bytes_written;
    };

  public:
    std::string breach;

    // A script is the number of its operations, those, and the contents of its regions. All are updated in place.
    explicit Player(uint8_t* script)
        : next(reinterpret_cast<Operation*>(script + sizeof(int64_t))), end(next + *reinterpret_cast<int64_t*>(script)) {}

    // Call once between rising edges. Returns false at the end of the script, or at the first breach.
    bool step(Pins& pins) {
        for (; next != end && breach.empty() && advance(*next, pins); next++, began = now) {
            next->value = control.word, next->response = control.response, next->clock = now, next->irq = pins.irq;
            next->quiet = memory.quiet(), next->beats_read = memory.beats_read, next->bytes_written = memory.bytes_written;
        }
        if (next == end || !breach.empty()) return false;
        try {
            if ((pins.rst = next->code == RESET)) memory.reset(pins), control.reset(pins);
            else memory.step(pins), control.step(pins);
        } catch (const Breach& found) {
            breach = found.what() + (", at clock " + std::to_string(now));
        }
        return now++, true;
    }

  private:
    Operation *next, *const end;
    Memory<Pins> memory;
    Control<Pins> control;
    int64_t now = 0, began = 0;

    bool hung(const char* how, int64_t clocks) { return breach = how + std::to_string(clocks) + " clocks", false; }

    // Returns whether the operation is over.
    bool advance(const Operation& op, const Pins& pins) {
        const int64_t spent = now - began;
        switch (op.code) {
        case UNMAP: memory.unmap(); return true;
        case MAP: memory.map(op.a, reinterpret_cast<uint8_t*>(end) + op.b, op.c, op.d); return true;
        case TIMING: memory.latency = op.a, memory.bytes_per_clock = double(op.b) / op.c; return true;
        case STALLS: memory.stall(op.a, op.b), control.stall(op.a, op.b); return true;
        case FAULTS: memory.bad_read = op.a, memory.bad_write = op.b; return true;
        case WRITE: return spent ? !control.busy() : (control.write(op.a, op.b, op.c), false);
        case READ: return spent ? !control.busy() : (control.read(op.a), false);
        case POLL:
            if (control.busy()) return false;
            if (spent && !(control.word & op.b)) return true;
            return spent < op.c ? (control.read(op.a), false) : hung("the NPU was still busy after ", spent);
        case WAIT:
            if (!op.b) return spent >= op.a;
            return pins.irq || (spent >= op.a && hung("there was no interrupt within ", spent));
        default: return spent >= op.a;
        }
    }
};
