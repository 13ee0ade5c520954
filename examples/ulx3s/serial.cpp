// A serial port at the pins of the Verilated board. Usage: ulx3s CLOCKS_PER_BIT
// Each request on standard input is a letter and a 32-bit count: b sends a break, f drops what has been received,
// w sends the bytes that follow, and r answers with a count and that many bytes, or fewer if the board falls silent.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "Vtop.h"

static const int PATIENCE_CLOCKS = 2000000;
static Vtop* top;
static int bit_clocks;
static std::vector<uint8_t> received;

static void listen() {
    static int clocks = -1, byte;
    if (clocks < 0 && top->tx) return;
    if (++clocks % bit_clocks != bit_clocks / 2) return;
    if (clocks / bit_clocks < 9) {
        byte = byte >> 1 | top->tx << 7;  // The start bit falls off the end.
    } else {
        if (top->tx) received.push_back(byte);
        clocks = -1;
    }
}

static void hold(bool level, int clocks) {
    top->rx = level;
    while (clocks--) {
        for (const bool edge : {false, true}) top->clk = edge, top->eval();
        listen();
    }
}

int main(int, char** argv) {
    bit_clocks = std::atoi(argv[1]);
    Verilated::randReset(2);  // State starts random, so a missing reset shows.
    Verilated::randSeed(1);
    Verilated::defaultContextp()->threads(1);
    top = new Vtop;
    uint32_t count;
    for (int kind; (kind = std::getchar()) != EOF && std::fread(&count, 4, 1, stdin);) {
        if (kind == 'b') hold(0, 40 * bit_clocks), hold(1, 20 * bit_clocks);
        if (kind == 'f') received.clear();
        while (kind == 'w' && count--)
            for (int framed = std::getchar() << 1 | 1 << 9; framed; framed >>= 1) hold(framed & 1, bit_clocks);
        if (kind != 'r') continue;
        for (int clocks = 0; received.size() < count && clocks < PATIENCE_CLOCKS; clocks++) hold(1, 1);
        count = std::min<size_t>(count, received.size());
        std::fwrite(&count, 4, 1, stdout);
        std::fwrite(received.data(), 1, count, stdout);
        std::fflush(stdout);
        received.erase(received.begin(), received.begin() + count);
    }
}

double sc_time_stamp() { return 0; }
