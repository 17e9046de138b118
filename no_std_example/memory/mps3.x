/* Arm MPS3 with a Cortex-M55. The vectors are at 0, but the memory there is small, so code starts at 16M. */
MEMORY {
  FLASH : ORIGIN = 0x00000000, LENGTH = 18M
  RAM : ORIGIN = 0x21000000, LENGTH = 4M
}
_stext = 0x01000000;
