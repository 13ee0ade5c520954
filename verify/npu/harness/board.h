// A Verilated NPU with its memory, for a program that drives it as firmware would. Any call may throw a Breach.
#pragma once
#include "control.h"
#include "memory.h"
#include "model.h"

class Board : Model {
  public:
    Memory<Vtop> memory;

    Board() { memory.reset(*top), control.reset(*top), reset(); }

    void write(uint32_t offset, uint32_t word) { control.write(offset, word), finish(); }
    uint32_t read(uint32_t offset) { return control.read(offset), finish(), control.word; }

    // Runs until irq is high, for at most that many clocks. Returns whether it is.
    bool wait(uint64_t clocks) {
        for (; clocks && !top->irq; clocks--) tick();
        return top->irq;
    }

  private:
    Control<Vtop> control;

    void tick() { memory.step(*top), control.step(*top), set_clock(false), set_clock(true); }
    void finish() {
        while (control.busy()) tick();
    }
};
