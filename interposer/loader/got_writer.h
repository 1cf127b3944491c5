#pragma once

#include <link.h>

#include <span>

namespace blasoff::loader {

/// The loader may be filling it in on another thread.
void* read_got_entry(void* const* entry);

/// Changes words that the loader has filled in. Pages that it then made read-only are so again when this
/// ends. Code is never written. Needs the objects held.
class GotWriter {
 public:
  explicit GotWriter(const link_map* object) : object_(object) {}
  ~GotWriter();
  GotWriter(const GotWriter&) = delete;
  GotWriter& operator=(const GotWriter&) = delete;

  /// False if the memory cannot be written.
  bool open(void* first);
  bool write(void** entry, void* value);

 private:
  const link_map* object_;
  std::span<const Elf64_Phdr> segments_;
  std::span<std::byte> opened_;
};

}  // namespace blasoff::loader
