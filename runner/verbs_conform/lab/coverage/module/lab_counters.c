// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
// Moves another module's .bss, which holds its counters, into the memory shared with the host.
// Load it while only one CPU is online. It may be unloaded at once.
#include <linux/io.h>
#include <linux/mm.h>
#include <linux/module.h>

static unsigned long address, size, slot;
module_param(address, ulong, 0);
module_param(size, ulong, 0);
module_param(slot, ulong, 0);
MODULE_PARM_DESC(slot, "The physical address of a header page, which the counters' pages follow");

static pte_t* entry_of(unsigned long page) {
  pgd_t* top = pgd_offset_pgd((pgd_t*)__va(read_cr3_pa()), page);
  pmd_t* middle = pmd_offset(pud_offset(p4d_offset(top, page), page), page);

  return pmd_leaf(*middle) ? NULL : pte_offset_kernel(middle, page);
}

// vfree() frees the pages that it allocated, whatever the page tables say by then.
static int move_page(unsigned long page, void* copy, phys_addr_t physical) {
  pte_t* entry = entry_of(page);
  unsigned long flags;

  if (!entry) return -EOPNOTSUPP;
  local_irq_save(flags);
  copy_page(copy, (void*)page);
  WRITE_ONCE(entry->pte, (entry->pte & ~PTE_PFN_MASK) | physical);
  asm volatile("invlpg (%0)" : : "r"(page) : "memory");
  local_irq_restore(flags);
  return 0;
}

static int __init move_counters(void) {
  const unsigned long start = PAGE_SIZE + offset_in_page(address);
  const unsigned long end = PAGE_ALIGN(start + size);
  void* shared;
  unsigned long at;
  int error = 0;

  if (num_online_cpus() != 1) return -EBUSY;
  shared = (void __force*)ioremap_cache(slot, end);
  if (!shared) return -ENOMEM;
  for (at = PAGE_SIZE; at < end && !error; at += PAGE_SIZE) {
    error = move_page(address - start + at, shared + at, slot + at);
  }
  if (!error) *(u64*)shared = start;
  iounmap((void __iomem __force*)shared);
  return error;
}

static void __exit leave(void) {}

module_init(move_counters);
module_exit(leave);
MODULE_DESCRIPTION("Shares a module's gcov counters with the host");
MODULE_LICENSE("Dual BSD/GPL");
