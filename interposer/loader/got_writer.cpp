#include "loader/got_writer.h"

#include <sys/auxv.h>
#include <sys/mman.h>

#include <bit>
#include <cstdint>

#include "loader/loaded_objects.h"

namespace blasoff::loader {

[[gnu::no_sanitize("address", "thread")]] void* read_got_entry(void* const* entry) {
  return __atomic_load_n(entry, __ATOMIC_RELAXED);
}

GotWriter::~GotWriter() {
  if (!opened_.empty()) mprotect(opened_.data(), opened_.size(), PROT_READ);
}

bool GotWriter::open(void* first) {
  if (segments_.empty()) segments_ = segments_of(object_);
  const auto address = reinterpret_cast<std::uintptr_t>(first);
  const std::uintptr_t page_mask = -getauxval(AT_PAGESZ);
  bool is_data = false;
  for (const Elf64_Phdr& segment : segments_) {
    const std::uintptr_t start = object_->l_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && address - start < segment.p_memsz)
      is_data = (segment.p_flags & PF_W) != 0;
    if (segment.p_type != PT_GNU_RELRO || !opened_.empty()) continue;
    // The loader protects whole pages, and leaves a last one that is only partly covered.
    const std::uintptr_t bytes = ((start + segment.p_memsz) & page_mask) - (start & page_mask);
    if (address - (start & page_mask) >= bytes) continue;
    auto* pages = std::bit_cast<std::byte*>(start & page_mask);
    if (mprotect(pages, bytes, PROT_READ | PROT_WRITE) != 0) return false;
    opened_ = {pages, bytes};
  }
  return is_data;
}

// The store is atomic because other threads may be calling through the entry.
[[gnu::no_sanitize("address", "thread")]] bool GotWriter::write(void** entry, void* value) {
  if (!open(static_cast<void*>(entry))) return false;
  __atomic_store_n(entry, value, __ATOMIC_RELEASE);
  return true;
}

}  // namespace blasoff::loader
