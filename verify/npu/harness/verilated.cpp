// Plays script.bin on a Verilated NPU. Writes it back as played.bin, and prints the breach that ended it, if any.
#include "model.h"
#include "player.h"

int main() {
    std::vector<uint8_t> script = read_input("script.bin");
    Model model;
    Player<Vtop> player(script.data());
    while (player.step(*model.top)) model.set_clock(false), model.set_clock(true);
    FILE* played = std::fopen("played.bin", "wb");
    std::fwrite(script.data(), 1, script.size(), played);
    close_output(played);
    std::fputs(player.breach.c_str(), stdout);
}
