// The player as a shared library, for a simulator that has the clock loop. pins.h declares the struct Pins.
#include "pins.h"
#include "player.h"

using Npu = Player<Pins>;

extern "C" {
Npu* open_player(uint8_t* script) { return new Npu(script); }
const char* breach_of(Npu* player) { return player->breach.c_str(); }
void close_player(Npu* player) { delete player; }

// One step of each player on its own pins. Returns a bit for each that has not ended.
uint64_t step_players(Npu** players, Pins* pins, int count) {
    uint64_t playing = 0;
    for (int i = 0; i < count; i++) playing |= uint64_t(players[i]->step(pins[i])) << i;
    return playing;
}
}
