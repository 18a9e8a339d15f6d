// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Linked into each measured library. Maps the memory shared with the host over its counters.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { page = 4096 };

extern char counters_start[], counters_end[];

// The variable LAB_SLOT_librxe belongs to librxe-rdmav34.so, and so on.
static const char* own_slot(void) {
  Dl_info library;
  char variable[64];

  if (!dladdr(counters_start, &library)) return NULL;
  const char* name = basename(library.dli_fname);
  snprintf(variable, sizeof variable, "LAB_SLOT_%.*s", (int)strcspn(name, ".-"), name);
  return getenv(variable);
}

// It runs before the library's own constructors.
__attribute__((constructor(101))) static void share_counters(void) {
  const char *slot = own_slot(), *path = getenv("LAB_COUNTERS");
  if (!slot || !path) return;

  const off_t offset = atol(slot);
  const int file = open(path, O_RDWR | O_CLOEXEC), access = PROT_READ | PROT_WRITE;
  uint64_t* header = mmap(NULL, page, access, MAP_SHARED, file, offset);
  if (header == MAP_FAILED || mmap(counters_start, counters_end - counters_start, access,
                                   MAP_SHARED | MAP_FIXED, file, offset + page) == MAP_FAILED) {
    perror("--coverage cannot map its counters");
    abort();
  }
  *header = page;
  munmap(header, page);
  close(file);
}
