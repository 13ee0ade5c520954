/* What the runtime's own files share. */
#ifndef DEXGEN_PRIVATE_H
#define DEXGEN_PRIVATE_H

#include "dexgen.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "network.bin is read in place, which needs a little-endian processor"
#endif

void *memcpy(void *target, const void *source, size_t bytes);

/* The first record of one of the header's tables. */
#define DEXGEN_TABLE(header, type, name) ((const type *)(const void *)((const char *)(header) + (header)->name))
#define DEXGEN_ELEMENT_BYTES(tensor) (UINT32_C(1) << ((tensor)->type & 3))

/* Over `length` floats that lie `step` bytes apart, in both arrays. */
void dexgen_softmax(const uint8_t *source, uint8_t *target, uint32_t length, size_t step, float beta);

#endif
