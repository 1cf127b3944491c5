#include "loader/scopes.h"

#include <dlfcn.h>

#include <array>
#include <optional>

#include "loader/load_order.h"

namespace blasoff::loader {
namespace {

/// The start of glibc's `_rtld_global`.
struct FirstNamespace {
  const link_map* program;
  unsigned int count;
  const Scope* global;
};

/// A part of glibc's `link_map`.
struct ScopeFields {
  std::array<const Scope*, 4> room;
  std::size_t capacity;
  const Scope* const* scopes;
  const Scope* own;
};

/// The offsets in a `link_map` of `ScopeFields` and of the object's own scope, or 0 if they are not known.
struct Layout {
  std::ptrdiff_t fields = 0;
  std::ptrdiff_t own_scope = 0;
};

template <class T>
const T* part_of(const link_map* object, std::ptrdiff_t offset) {
  return reinterpret_cast<const T*>(reinterpret_cast<const char*>(object) + offset);
}

// In the program's record, the global scope is a member, and three later members point to it or to each
// other.
Layout find_layout() {
  constexpr std::ptrdiff_t farthest = 2048;
  if (loader_state().size() < sizeof(FirstNamespace)) return {};
  const auto* state = reinterpret_cast<const FirstNamespace*>(loader_state().data());
  const link_map* program = first_object();
  const std::ptrdiff_t own =
      reinterpret_cast<const char*>(state->global) - reinterpret_cast<const char*>(program);
  if (state->program != program || own <= 0 || own > farthest) return {};
  for (std::ptrdiff_t offset = own; offset < own + farthest / 8; offset += sizeof(void*)) {
    const auto* fields = part_of<ScopeFields>(program, offset);
    if (fields->room[0] == state->global && fields->scopes == fields->room.data() &&
        fields->own == state->global)
      return {offset, own};
  }
  return {};
}

const Layout& layout() {
  static constinit std::optional<Layout> known;
  if (!known) known = find_layout();
  return *known;
}

// A `dlopen` on another thread may replace a list while we read it, so each entry is checked afterwards.
template <class T>
[[gnu::no_sanitize("address", "thread")]] T entry_of(T* const& list, std::size_t place) {
  for (;;) {
    T* const seen = __atomic_load_n(&list, __ATOMIC_ACQUIRE);
    const T entry = __atomic_load_n(&seen[place], __ATOMIC_ACQUIRE);
    if (seen == __atomic_load_n(&list, __ATOMIC_ACQUIRE)) return entry;
  }
}

/// Stops when the visitor returns true, and says whether it did.
template <class Visitor>
[[gnu::no_sanitize("thread")]] bool any_member(const Scope* scope, Visitor visit) {
  for (unsigned int place = 0; scope != nullptr && place < __atomic_load_n(&scope->count, __ATOMIC_ACQUIRE);
       ++place) {
    if (visit(entry_of(scope->members, place))) return true;
  }
  return false;
}

Definition find_in(const Scope* scope, const SymbolName& name, Skip skip, const link_map* after = nullptr) {
  Definition found;
  any_member(scope, [&](const link_map* member) {
    if (after == nullptr) found = definition_in(member, name, skip);
    if (after == member) after = nullptr;
    return static_cast<bool>(found);
  });
  return found;
}

}  // namespace

bool Scope::has(const link_map* object) const {
  return any_member(this, [&](const link_map* member) { return member == object; });
}

bool scopes_are_known() { return layout().fields != 0; }

const Scope* global_scope() { return scope_of_handle(first_object()); }

const Scope* scope_of_handle(const link_map* object) {
  const Scope* scope = scopes_are_known() ? part_of<Scope>(object, layout().own_scope) : nullptr;
  return scope != nullptr && scope->count > 0 ? scope : nullptr;
}

const Scope* scope_of(const link_map* object, std::size_t place) {
  return scopes_are_known() ? entry_of(part_of<ScopeFields>(object, layout().fields)->scopes, place)
                            : nullptr;
}

Definition definition_in(const link_map* object, const SymbolName& name, Skip skip) {
  const ElfObject file(object);
  const Elf64_Sym* symbol = file.find(name);
  if (symbol == nullptr || skip(file)) return {};
  return {object, symbol, file.address_of(*symbol)};
}

Definition find_global(const SymbolName& name, Skip skip, const link_map* after) {
  if (!scopes_are_known()) return find_by_load_order(nullptr, name, skip, after);
  return find_in(global_scope(), name, skip, after);
}

Definition find_by_handle(const link_map* object, const SymbolName& name, Skip skip) {
  if (object == first_object()) return find_global(name, skip);
  if (!scopes_are_known()) return find_in_group_of(object, name, skip);
  return find_in(scope_of_handle(object), name, skip);
}

Definition find_for(const link_map* importer, const SymbolName& name, Skip skip) {
  if (!scopes_are_known()) return find_by_load_order(importer, name, skip, nullptr);
  for (std::size_t place = 0;; ++place) {
    const Scope* scope = scope_of(importer, place);
    const Definition found = find_in(scope, name, skip);
    if (found || scope == nullptr) return found;
  }
}

void* settle_doubt(const Definition& doubtful, const char* name) {
  void* const global = dlsym(RTLD_NEXT, name);
  if (global != nullptr) return global;
  dlerror();
  return doubtful.address;
}

}  // namespace blasoff::loader
