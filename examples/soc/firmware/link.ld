/* Code, data and the stack all lie in the shared memory. The processor starts at its first byte. */
ENTRY(start)
SECTIONS
{
    . = MEMORY_ORIGIN;
    .text : { KEEP(*(.text.start)) *(.text .text.*) }
    .data : { *(.rodata .rodata.* .srodata .srodata.* .data .data.* .sdata .sdata.*) }
    .bss (NOLOAD) : ALIGN(4) { bss_start = .; *(.sbss .sbss.* .bss .bss.* COMMON) . = ALIGN(4); bss_end = .; }
    .noinit (NOLOAD) : { *(.noinit) . = ALIGN(16) + 4096; stack_top = .; }
    ASSERT(stack_top <= MEMORY_ORIGIN + MEMORY_BYTES, "the firmware does not fit the memory")
}
