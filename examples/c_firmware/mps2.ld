/* Arm MPS2 with a Cortex-M4 */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 4M
  RAM : ORIGIN = 0x20000000, LENGTH = 4M
}
ENTRY(reset)
SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text* .rodata*) } > FLASH
  .ARM.exidx : { *(.ARM.exidx*) } > FLASH
  .data : ALIGN(4) { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
  .bss : { bss_start = .; *(.bss* COMMON) end = .; } > RAM
  data_image = LOADADDR(.data);
  stack_top = ORIGIN(RAM) + LENGTH(RAM);
}
