// A loaded object's symbols and relocations, read as the dynamic loader reads them. Nothing here allocates,
// takes a lock, or touches `dlerror`.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace blasoff::loader {

/// The name of a symbol, and which of its versions will do.
struct SymbolName {
  const char* text;
  const char* version = nullptr;
  /// With no version, a relocation takes the oldest, and `dlsym` the default one.
  bool is_relocation = false;
};

/// A word that the loader fills with the address of a symbol.
struct Reference {
  enum class Kind : std::uint8_t {
    call,     ///< A GOT entry for calls, which the loader may leave unbound until the first.
    address,  ///< A function's or variable's address, which the program can see and compare.
    copy,     ///< Not a word, but the program's own copy of a variable.
  } kind;
  void** entry;
  std::int64_t addend;
  const Elf64_Sym* symbol;
  const char* name;

  bool is_weak() const { return ELF64_ST_BIND(symbol->st_info) == STB_WEAK; }
};

class ElfObject {
 public:
  explicit ElfObject(const link_map* map);

  const link_map* map() const { return map_; }
  std::string_view soname() const { return soname_; }

  /// Null unless this object defines the symbol.
  const Elf64_Sym* find(const SymbolName& name) const;
  void* address_of(const Elf64_Sym& symbol) const;
  SymbolName name_of(const Reference& reference) const;

  template <class Visitor>
  void for_each_needed(Visitor visit) const {
    for (const Elf64_Dyn* entry = map_->l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_NEEDED) visit(std::string_view(strings_ + entry->d_un.d_val));
    }
  }

  template <class Visitor>
  void for_each_reference(Visitor visit) const {
    for (const auto relocations : {data_relocations_, call_relocations_}) {
      for (const Elf64_Rela& relocation : relocations) {
        Reference reference{};
        if (read(relocation, reference)) visit(reference);
      }
    }
  }

 private:
  bool read(const Elf64_Rela& relocation, Reference& reference) const;
  const char* version_named(Elf64_Half index) const;
  template <class Visitor>
  void for_each_in_chain(const char* name, Visitor visit) const;

  const link_map* map_;
  const char* soname_ = "";
  const char* strings_ = nullptr;
  const Elf64_Sym* symbols_ = nullptr;
  const std::uint32_t* gnu_hash_ = nullptr;
  const std::uint32_t* old_hash_ = nullptr;
  const Elf64_Half* versions_ = nullptr;
  const Elf64_Verdef* defined_versions_ = nullptr;
  const Elf64_Verneed* needed_versions_ = nullptr;
  std::span<const Elf64_Rela> data_relocations_;
  std::span<const Elf64_Rela> call_relocations_;
};

}  // namespace blasoff::loader
