/* Runs one 3 x 3 layer with ReLU on the accelerator, and checks it against plain C. */
#include <stdio.h>

#include "dexgen_shell.h" /* From `dexgen generate --shell axi`. */
#include "layer.h"        /* From run.py: the layer's sizes and numbers, and its compiled weight stream. */
#include "platform.h"

/* A pixel's channels fill whole beats; the bytes left over stay zero. */
#define PIXEL_BYTES ((CHANNELS + DEXGEN_BUS_BYTES - 1) / DEXGEN_BUS_BYTES * DEXGEN_BUS_BYTES)

static uint8_t image[ROWS][COLUMNS][PIXEL_BYTES];
static uint8_t results[FILTERS * ROWS * COLUMNS];

static uint32_t convolve(void) {
    register_write(DEXGEN_REG_OPERATION, DEXGEN_PUT(OPERATION, DEXGEN_OP_CONVOLVE));
    register_write(DEXGEN_REG_SIZE, DEXGEN_PUT(HEIGHT, ROWS) | DEXGEN_PUT(WIDTH, COLUMNS));
    register_write(DEXGEN_REG_CHANNELS, DEXGEN_PUT(CHANNELS, CHANNELS));
    register_write(DEXGEN_REG_WINDOW, DEXGEN_PUT(KERNEL, 3) | DEXGEN_PUT(STRIDE_Y, 1) | DEXGEN_PUT(STRIDE_X, 1));
    register_write(DEXGEN_REG_PADDING, DEXGEN_PUT(PAD_TOP, 1) | DEXGEN_PUT(PAD_LEFT, 1) |
                                       DEXGEN_PUT(PAD_BOTTOM, 1) | DEXGEN_PUT(PAD_RIGHT, 1));
    register_write(DEXGEN_REG_LEVELS, DEXGEN_PUT(LOW, 0) | DEXGEN_PUT(HIGH, 255));
    register_write(DEXGEN_REG_INTERRUPT, DEXGEN_PUT(IRQ_ENABLE, 1));

    dma_send_activations(image, sizeof image);
    dma_send_weights(weight_stream, sizeof weight_stream);
    dma_receive_results(results, sizeof results);
    register_write(DEXGEN_REG_CONTROL, DEXGEN_PUT(START, 1));
    wait_for_interrupt();

    const uint32_t error = DEXGEN_GET(ERROR, register_read(DEXGEN_REG_STATUS));
    register_write(DEXGEN_REG_CONTROL, DEXGEN_PUT(ACKNOWLEDGE, 1));
    return error;
}

static int expected(int y, int x, int k) {
    int64_t sum = bias[k];
    for (int c = 0; c < CHANNELS; c++)
        for (int tap = 0; tap < 9; tap++) {
            const int row = y + tap / 3 - 1, column = x + tap % 3 - 1;
            if (row >= 0 && row < ROWS && column >= 0 && column < COLUMNS)
                sum += image[row][column][c] * weights[(k * CHANNELS + c) * 9 + tap];
        }
    const int64_t product = (sum > 0 ? sum : 0) * MULTIPLIER, half = (int64_t)1 << (SHIFT - 1);
    const int64_t level = (product + half - 1 + (product >> SHIFT & 1)) >> SHIFT; /* Ties go to even. */
    return level > 255 ? 255 : (int)level;
}

int main(void) {
    if (register_read(DEXGEN_REG_IDENTITY) != DEXGEN_DESIGN_IDENTITY) return puts("This is another design."), 1;
    for (int y = 0; y < ROWS; y++)
        for (int x = 0; x < COLUMNS; x++)
            for (int c = 0; c < CHANNELS; c++) image[y][x][c] = (uint8_t)(37 * y * y + 101 * x + 59 * c * x + c);

    const uint32_t error = convolve();
    if (error) return printf("The accelerator raised error %u.\n", (unsigned)error), 1;

    /* Results come round by round; in a round, pixel by pixel, each with that round's filters. */
    int wrong = 0, positive = 0;
    const uint8_t *result = results;
    for (int first = 0; first < FILTERS; first += FILTERS_PER_ROUND)
        for (int pixel = 0; pixel < ROWS * COLUMNS; pixel++)
            for (int k = first; k < first + FILTERS_PER_ROUND && k < FILTERS; k++, result++) {
                wrong += *result != expected(pixel / COLUMNS, pixel % COLUMNS, k);
                positive += *result > 0;
            }
    printf("%d results, %d above zero, %d wrong, in %u clocks; END stopped %u early.\n", (int)sizeof results, positive,
           wrong, (unsigned)register_read(DEXGEN_REG_CLOCKS), (unsigned)register_read(DEXGEN_REG_EXITS_END));
    return wrong != 0;
}
