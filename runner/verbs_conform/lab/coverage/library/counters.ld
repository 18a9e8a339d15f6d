/* Gives a library's counters whole pages of their own. It needs -fdata-sections. */
SECTIONS {
  .counters : ALIGN(4096) {
    HIDDEN(counters_start = .);
    *(.bss.__gcov0.*)
    . = ALIGN(4096);
    HIDDEN(counters_end = .);
  }
}
INSERT BEFORE .bss;
