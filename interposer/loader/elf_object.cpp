#include "loader/elf_object.h"

#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

namespace blasoff::loader {
namespace {

struct RelocationTypes {
  std::uint32_t call;
  std::uint32_t table;
  std::uint32_t data;
  std::uint32_t copy;
  /// Whether the loader adds the addend to a GOT entry. On x86-64 it does not, and `ld -z mark-plt` keeps the
  /// offset of the PLT entry there.
  bool got_entries_have_addends;
};

#ifdef __x86_64__
constexpr RelocationTypes types{R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_64, R_X86_64_COPY, false};
#elif defined(__aarch64__)
constexpr RelocationTypes types{R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, R_AARCH64_ABS64, R_AARCH64_COPY,
                                true};
#else
constexpr RelocationTypes types{R_PPC64_JMP_SLOT, R_PPC64_GLOB_DAT, R_PPC64_ADDR64, R_PPC64_COPY, true};
#endif

constexpr Elf64_Half hidden_version = 0x8000;

template <class T>
const T* at_offset(const void* base, std::size_t offset) {
  return reinterpret_cast<const T*>(static_cast<const char*>(base) + offset);
}

/// Follows a link in a list of symbol versions, where an offset of 0 marks the end.
template <class T>
const T* next_in_list(const T* entry, std::size_t offset) {
  return offset == 0 ? nullptr : at_offset<T>(entry, offset);
}

}  // namespace

ElfObject::ElfObject(const link_map* map) : map_(map) {
  std::array<std::uintptr_t, DT_JMPREL + 1> plain{};
  std::uintptr_t relative_count = 0;
  // The loader turns some offsets into addresses, and only where the section is writable.
  const auto point = [&]<class T>(const T*& pointer, std::uintptr_t value) {
    if (value != 0) pointer = std::bit_cast<const T*>(value < map->l_addr ? map->l_addr + value : value);
  };
  for (const Elf64_Dyn* entry = map->l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    const std::uintptr_t value = entry->d_un.d_val;
    if (entry->d_tag <= DT_JMPREL) plain[entry->d_tag] = value;
    if (entry->d_tag == DT_GNU_HASH) point(gnu_hash_, value);
    if (entry->d_tag == DT_VERSYM) point(versions_, value);
    if (entry->d_tag == DT_VERDEF) point(defined_versions_, value);
    if (entry->d_tag == DT_VERNEED) point(needed_versions_, value);
    if (entry->d_tag == DT_RELACOUNT) relative_count = value;
  }
  point(strings_, plain[DT_STRTAB]);
  point(symbols_, plain[DT_SYMTAB]);
  point(old_hash_, plain[DT_HASH]);
  if (plain[DT_SONAME] != 0) soname_ = strings_ + plain[DT_SONAME];
  const auto relocations = [&](int where, int bytes) {
    const Elf64_Rela* first = nullptr;
    point(first, plain[where]);
    return std::span(first, first == nullptr ? 0 : plain[bytes] / sizeof *first);
  };
  call_relocations_ = relocations(DT_JMPREL, DT_PLTRELSZ);
  data_relocations_ = relocations(DT_RELA, DT_RELASZ);
  data_relocations_ = data_relocations_.subspan(std::min(relative_count, data_relocations_.size()));
}

bool ElfObject::read(const Elf64_Rela& relocation, Reference& reference) const {
  using enum Reference::Kind;
  const std::uint32_t type = ELF64_R_TYPE(relocation.r_info);
  if (type != types.call && type != types.table && type != types.data && type != types.copy) return false;
  const Elf64_Sym* symbol = symbols_ + ELF64_R_SYM(relocation.r_info);
  Reference::Kind kind = address;
  if (type == types.call) kind = call;
  if (type == types.copy) kind = copy;
  const bool has_addend = type == types.data || types.got_entries_have_addends;
  reference = {kind, std::bit_cast<void**>(map_->l_addr + relocation.r_offset),
               has_addend ? relocation.r_addend : 0, symbol, strings_ + symbol->st_name};
  return type == types.copy || relocation.r_offset % alignof(void*) == 0;
}

/// Null for an index that stands for no version.
const char* ElfObject::version_named(Elf64_Half index) const {
  if (index <= VER_NDX_GLOBAL) return nullptr;
  for (const Elf64_Verdef* each = defined_versions_; each != nullptr;
       each = next_in_list(each, each->vd_next)) {
    if (each->vd_ndx == index) return strings_ + at_offset<Elf64_Verdaux>(each, each->vd_aux)->vda_name;
  }
  for (const Elf64_Verneed* file = needed_versions_; file != nullptr;
       file = next_in_list(file, file->vn_next)) {
    const auto* each = at_offset<Elf64_Vernaux>(file, file->vn_aux);
    for (Elf64_Half i = 0; i < file->vn_cnt; ++i) {
      if ((each->vna_other & ~hidden_version) == index) return strings_ + each->vna_name;
      each = at_offset<Elf64_Vernaux>(each, each->vna_next);
    }
  }
  return nullptr;
}

SymbolName ElfObject::name_of(const Reference& reference) const {
  const Elf64_Half index = versions_ == nullptr ? 0 : versions_[reference.symbol - symbols_];
  return {reference.name, version_named(index & ~hidden_version), true};
}

/// Visits the index of each symbol that may have this name, until the visitor returns true.
template <class Visitor>
void ElfObject::for_each_in_chain(const char* name, Visitor visit) const {
  if (gnu_hash_ != nullptr) {
    std::uint32_t hash = 5381;
    for (const unsigned char c : std::string_view(name)) hash = hash * 33 + c;
    const auto [count, first, filter_words] = std::array{gnu_hash_[0], gnu_hash_[1], gnu_hash_[2]};
    const std::uint32_t* buckets = gnu_hash_ + 4 + 2 * filter_words;
    for (std::uint32_t index = count == 0 ? 0 : buckets[hash % count]; index != 0; ++index) {
      const std::uint32_t link = buckets[count + index - first];
      if (((link | 1) == (hash | 1) && visit(index)) || (link & 1) != 0) return;
    }
  } else if (old_hash_ != nullptr && old_hash_[0] != 0) {
    std::uint32_t hash = 0;
    for (const unsigned char c : std::string_view(name)) {
      hash = (hash << 4) + c;
      hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fff'ffff;
    }
    const std::uint32_t* links = old_hash_ + 2 + old_hash_[0];
    for (std::uint32_t index = old_hash_[2 + hash % old_hash_[0]]; index != 0; index = links[index]) {
      if (visit(index)) return;
    }
  }
}

const Elf64_Sym* ElfObject::find(const SymbolName& name) const {
  const Elf64_Sym* found = nullptr;
  const Elf64_Sym* default_version = nullptr;
  for_each_in_chain(name.text, [&](std::uint32_t index) {
    const Elf64_Sym& symbol = symbols_[index];
    if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol.st_info) == STB_LOCAL ||
        std::strcmp(strings_ + symbol.st_name, name.text) != 0)
      return false;
    const Elf64_Half entry = versions_ == nullptr ? 0 : versions_[index];
    const Elf64_Half version = entry & ~hidden_version;
    if (name.version != nullptr) {
      const char* own = version_named(version);
      const bool matches = own != nullptr ? std::strcmp(own, name.version) == 0 : entry == version;
      if (matches) found = &symbol;
    } else if (version <= VER_NDX_GLOBAL + (name.is_relocation ? 1 : 0)) {
      found = &symbol;
    } else if (entry == version) {
      default_version = &symbol;
    }
    return found != nullptr;
  });
  return found != nullptr ? found : default_version;
}

void* ElfObject::address_of(const Elf64_Sym& symbol) const {
  void* address = std::bit_cast<void*>((symbol.st_shndx == SHN_ABS ? 0 : map_->l_addr) + symbol.st_value);
  if (ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC) return address;
  return reinterpret_cast<void* (*)(unsigned long, const void*)>(address)(getauxval(AT_HWCAP), nullptr);
}

}  // namespace blasoff::loader
