// The lists in which the loader looks for an object's symbols. All of this needs `with_objects_held`.
//
// glibc has no call that gives them: `dlsym` finds our own exports, takes other versions than a relocation
// does, and clears `dlerror`. So they are read from its own records, whose layout is checked first.
#pragma once

#include "loader/elf_object.h"
#include "loader/loaded_objects.h"

namespace blasoff::loader {

struct Definition {
  const link_map* object = nullptr;
  const Elf64_Sym* symbol = nullptr;
  void* address = nullptr;
  /// Set only where glibc's layout is unknown: another library has the name too, and would come first if it
  /// was opened with RTLD_GLOBAL. The other members then describe the definition in the importer's own group,
  /// if any.
  bool is_doubtful = false;

  explicit operator bool() const { return object != nullptr; }
};

/// glibc's `r_scope_elem`: the global scope, or an opened object with all that it needs.
struct Scope {
  link_map** members;
  unsigned int count;

  bool has(const link_map* object) const;
};

/// Whether glibc's records have the layout that is known. If not, only what follows from the lists of
/// needed libraries is known, and the three functions below give null.
bool scopes_are_known();
inline constexpr std::string_view unknown_layout_text =
    "this glibc's layout is not recognised, so a call that several loaded libraries could serve "
    "is left to the loader, and is not offloaded";
const Scope* global_scope();
/// What `dlsym` searches for this handle. Null unless the object has itself been opened.
const Scope* scope_of_handle(const link_map* object);
/// The scope at index `place` in the order in which the object's references are looked up, or null.
const Scope* scope_of(const link_map* object, std::size_t place);

/// Says which objects a search is to pass over.
using Skip = bool (*)(const ElfObject&);

Definition definition_in(const link_map* object, const SymbolName& name, Skip skip);
/// Searches the global scope. With `after`, the search starts behind that member.
Definition find_global(const SymbolName& name, Skip skip, const link_map* after = nullptr);
/// What `dlsym` would find through this handle.
Definition find_by_handle(const link_map* object, const SymbolName& name, Skip skip);
/// What the loader would give this object for a reference now.
Definition find_for(const link_map* importer, const SymbolName& name, Skip skip);

/// Asks the loader whether a global library has the name, and gives the address that the reference really
/// leads to, or null. Must be called outside `with_objects_held`.
void* settle_doubt(const Definition& doubtful, const char* name);

}  // namespace blasoff::loader
