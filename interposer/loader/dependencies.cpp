#include "loader/dependencies.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bitset>
#include <climits>
#include <utility>

#include "loader/scopes.h"

namespace blasoff::loader {
namespace {

struct Dependency {
  const link_map* importer;
  const link_map* provider;
  bool is_kept;  ///< We hold a reference to the provider.
};

constinit std::array<Dependency, 1024> dependencies{};
constinit std::size_t dependency_count = 0;

/// An object that was linked with -Bsymbolic has a scope of itself alone.
bool is_symbolic(const Scope* scope, const link_map* object) {
  return scope->count == 1 && scope != scope_of_handle(object);
}

std::span<Dependency> known() { return std::span(dependencies).first(dependency_count); }

/// Where in its `link_map` the loader counts an object's handles, or 0 if that is not known.
constinit std::atomic<std::size_t> handle_count_offset = 0;

[[gnu::no_sanitize("address", "thread")]] unsigned int word_of(const void* object, std::size_t offset) {
  return *reinterpret_cast<const unsigned int*>(static_cast<const char*>(object) + offset);
}

/// Finds `handle_count_offset`. The count is the word that one more `dlopen` raises, and its `dlclose`
/// lowers.
void find_handle_count(const char* path, const void* object, Close* close) {
  std::array<unsigned int, 256> before{};  // Every `link_map` is longer than this.
  for (std::size_t i = 0; i < before.size(); ++i) before[i] = word_of(object, i * sizeof before[0]);
  void* again = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  std::size_t i = 0;
  while (i < before.size() && word_of(object, i * sizeof before[0]) != before[i] + 1) ++i;
  if (again != nullptr) close(again);
  if (i < before.size() && word_of(object, i * sizeof before[0]) == before[i])
    handle_count_offset = i * sizeof before[0];
}

/// Objects, with all that they keep loaded.
class Reach {
 public:
  void add(const link_map* object) {
    if (position_of(object) < 0 || has(object)) return;
    members_.set(position_of(object) % members_.size());
    ElfObject(object).for_each_needed([&](std::string_view name) { add(object_named(name)); });
    for (const Dependency& each : known()) {
      if (each.importer == object) add(each.provider);
    }
  }

  bool has(const link_map* object) const { return members_[position_of(object) % members_.size()]; }

 private:
  std::bitset<8192> members_;
};

/// Whether the importer and the provider are kept loaded only by each other.
bool is_in_dead_circle(const Dependency& dependency) {
  Reach from_provider;
  from_provider.add(dependency.provider);
  if (handle_count_offset == 0 || !from_provider.has(dependency.importer)) return false;
  Reach alive;
  for (const link_map* object = first_object(); object != nullptr; object = object->l_next) {
    const auto is_ours = [&](const Dependency& each) { return each.is_kept && each.provider == object; };
    if (word_of(object, handle_count_offset) > std::ranges::count_if(known(), is_ours)) alive.add(object);
  }
  return !alive.has(dependency.importer);
}

/// Whether we must hold a reference to the provider. Usually we need not, because whatever keeps the importer
/// loaded needs the provider too.
bool must_be_kept(const Dependency& dependency) {
  if (position_of(dependency.importer) < 0 || position_of(dependency.provider) < 0) return false;
  bool has_own_scope = false;
  bool all_have_provider = true;
  for (std::size_t place = 0; scope_of(dependency.importer, place) != nullptr; ++place) {
    const Scope* scope = scope_of(dependency.importer, place);
    if (scope == global_scope() || is_symbolic(scope, dependency.importer)) continue;
    has_own_scope = true;
    all_have_provider = all_have_provider && scope->has(dependency.provider);
  }
  // An object that shares no scope with the importer may still keep it loaded, by a dependency of ours.
  const auto keeps_importer = [&](const Dependency& each) { return each.provider == dependency.importer; };
  if (has_own_scope && all_have_provider && std::ranges::none_of(known(), keeps_importer)) return false;
  return !is_in_dead_circle(dependency);
}

/// Updates `is_kept` in the last dependency where it is out of date, and returns that dependency. Its
/// provider is null if there is none. Drops the dependencies of unloaded importers on the way. Needs
/// `with_objects_held`.
Dependency update_one() {
  Dependency changed{};
  std::size_t i = dependency_count;
  while (i > 0 && changed.provider == nullptr) {
    --i;
    Dependency& each = dependencies[i];
    const bool keeps = must_be_kept(each);
    if (each.is_kept != keeps) {
      each.is_kept = keeps;
      changed = each;
    }
    if (position_of(each.importer) < 0) {
      --dependency_count;
      each = dependencies[dependency_count];
    }
  }
  return changed;
}

/// Takes or drops one reference, and says whether it did. The loader may not be called with the objects held.
bool settle_one(Close* close) {
  Dependency changed{};
  std::array<char, PATH_MAX> path{};
  with_objects_held([&] {
    changed = update_one();
    if (changed.is_kept) std::string_view(changed.provider->l_name).copy(path.data(), path.size() - 1);
  });
  if (changed.provider == nullptr) return false;
  if (!changed.is_kept) {
    close(const_cast<link_map*>(changed.provider));
  } else if (const void* handle = dlopen(path.data(), RTLD_LAZY | RTLD_NOLOAD)) {
    if (handle_count_offset == 0) find_handle_count(path.data(), handle, close);
  } else {
    // Another thread has just unloaded the provider.
    with_objects_held([&] {
      for (Dependency& each : known()) each.is_kept = each.is_kept && each.provider != changed.provider;
    });
  }
  return true;
}

}  // namespace

void note_dependency(const link_map* importer, const link_map* provider) {
  if (importer == provider || provider == first_object() || is_permanent(provider)) return;
  const bool is_known = std::ranges::any_of(
      std::span(dependencies).first(dependency_count),
      [&](const auto& each) { return each.importer == importer && each.provider == provider; });
  if (is_known || dependency_count == dependencies.size()) return;
  dependencies[dependency_count] = {importer, provider, false};
  ++dependency_count;
}

bool is_missed(const link_map* provider) {
  return std::ranges::count(known(), provider, &Dependency::provider) > 0;
}

int close_minding_dependencies(Close* close, void* handle) {
  while (settle_one(close)) {
  }
  const int result = close(handle);
  while (result == 0 && settle_one(close)) {
  }
  return result;
}

}  // namespace blasoff::loader
