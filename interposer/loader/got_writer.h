#pragma once

#include <link.h>

#include <span>

namespace blasoff::loader {

/// Reads atomically, because the loader may be binding the entry on another thread.
void* read_got_entry(void* const* entry);

/// Changes an object's GOT entries. RELRO pages are made writable as needed, and read-only again when the
/// writer is destroyed. Code is never written. Needs `with_objects_held`.
class GotWriter {
 public:
  explicit GotWriter(const link_map* object) : object_(object) {}
  ~GotWriter();
  GotWriter(const GotWriter&) = delete;
  GotWriter& operator=(const GotWriter&) = delete;

  /// Makes the memory at this address writable. False if that cannot be done.
  bool open(void* first);
  bool write(void** entry, void* value);

 private:
  const link_map* object_;
  std::span<const Elf64_Phdr> segments_;
  std::span<std::byte> opened_;
};

}  // namespace blasoff::loader
