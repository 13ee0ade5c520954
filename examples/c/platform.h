/* What the example needs of a platform. On a chip these are two pointer accesses and three DMA channels. */
#ifndef PLATFORM_H
#define PLATFORM_H

#include <stddef.h>
#include <stdint.h>

void register_write(uint32_t offset, uint32_t word);
uint32_t register_read(uint32_t offset);

/* Each starts one packet on its stream, and returns at once. */
void dma_send_activations(const void *data, size_t bytes);
void dma_send_weights(const void *data, size_t bytes);
void dma_receive_results(void *data, size_t bytes);

void wait_for_interrupt(void);

#endif
