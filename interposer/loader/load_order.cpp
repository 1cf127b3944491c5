#include "loader/load_order.h"

#include <algorithm>
#include <array>
#include <span>

namespace blasoff::loader {
namespace {

/// An object and all that it needs, in breadth-first order. It allocates nothing, since it may be made before
/// the program's own malloc is ready.
class NeededObjects {
 public:
  explicit NeededObjects(const link_map* root) {
    add(root);
    for (std::size_t next = 0; next < count_; ++next)
      ElfObject(members_[next]).for_each_needed([&](std::string_view name) { add(object_named(name)); });
  }

  std::span<const link_map* const> members() const { return std::span(members_).first(count_); }
  bool has(const link_map* object) const { return std::ranges::count(members(), object) > 0; }

 private:
  void add(const link_map* object) {
    if (object == nullptr || has(object) || count_ == members_.size()) return;
    members_[count_] = object;
    ++count_;
  }

  std::array<const link_map*, 512> members_{};
  std::size_t count_ = 0;
};

/// The object whose `dlopen` brought `object` in. The loader lists that root first, and then what it needs.
const link_map* root_of(const link_map* object) {
  const link_map* root = object;
  for (const link_map* earlier = object->l_prev; earlier != nullptr; earlier = earlier->l_prev) {
    bool needs_root = false;
    ElfObject(earlier).for_each_needed(
        [&](std::string_view name) { needs_root = needs_root || object_named(name) == root; });
    if (needs_root) root = earlier;
  }
  return root;
}

}  // namespace

Definition find_in_group_of(const link_map* root, const SymbolName& name, Skip skip) {
  const NeededObjects group(root);
  for (const link_map* member : group.members()) {
    if (const Definition found = definition_in(member, name, skip)) return found;
  }
  return {};
}

Definition find_by_load_order(const link_map* importer, const SymbolName& name, Skip skip,
                              const link_map* after) {
  const link_map* each = after != nullptr ? after->l_next : first_object();
  for (; each != nullptr && is_permanent(each); each = each->l_next) {
    if (const Definition found = definition_in(each, name, skip)) return found;
  }
  Definition found;
  if (importer != nullptr && !is_permanent(importer)) found = find_in_group_of(root_of(importer), name, skip);
  for (; each != nullptr; each = each->l_next) {
    if (each != found.object && definition_in(each, name, skip)) found.is_doubtful = true;
  }
  return found;
}

}  // namespace blasoff::loader
