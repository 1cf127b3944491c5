#include "plan/tile_cache.h"

#include <stdexcept>

namespace blasoff {

TileCache::TileCache(std::int64_t slots, bool results_are_read)
    : slots_(slots), results_are_read_(results_are_read) {}

void TileCache::move(List::iterator entry, List& list) {
  list.splice(list.end(), *entry->list, entry);
  entry->list = &list;
}

TileCache::List::iterator TileCache::vacate(bool for_sum) {
  // An upload into a sum's old slot would wait for the steps that used the sum. So while there is room, those
  // slots are reused only for other sums.
  const bool is_full = used_ == slots_;
  if (is_full && !added_sums_.empty()) return added_sums_.begin();
  if (for_sum && std::ssize(added_sums_) >= draining_slots) return added_sums_.begin();
  if (!is_full) {
    const std::int64_t slot = used_;
    ++used_;
    return spent_.insert(spent_.end(), {{}, slot, &spent_});
  }
  List& victims = std::ssize(spent_) >= draining_slots || clean_.empty() ? spent_ : clean_;
  if (victims.empty()) throw std::logic_error("the plan needs more slots than it has");
  entries_.erase(victims.front().key);
  return victims.begin();
}

TileCache::Place TileCache::hold(const Key& key, List& list) {
  if (key.tile.empty() || key.tile.on_device()) return {};
  const auto found = entries_.find(key);
  const bool fresh = found == entries_.end();
  const auto entry = fresh ? vacate(key.is_sum) : found->second;
  if (fresh) {
    entry->key = key;
    entries_.emplace(key, entry);
  }
  move(entry, list);
  return {entry->slot, fresh};
}

TileCache::Placement TileCache::place(const TileStep& step) {
  const bool adds = step.kind == TileStep::Kind::add_sum;
  const std::array keys{Key{adds ? step.call.c : step.call.a, adds}, Key{step.call.b},
                        Key{step.call.c, step.kind == TileStep::Kind::into_sum}};
  const auto result = entries_.find(keys[2]);
  const bool first = result == entries_.end() || result->second->list != &unfinished_;
  // The operands that are present are set aside first, so that the missing operands cannot evict them.
  for (const Key& key : keys) {
    const auto found = entries_.find(key);
    if (found != entries_.end()) move(found->second, in_use_);
  }
  const Place a = hold(keys[0], in_use_);
  const Place b = hold(keys[1], in_use_);
  List& finished = results_are_read_ ? in_use_ : spent_;
  const Place c = hold(keys[2], step.last ? finished : unfinished_);
  if (adds) move(entries_.extract(keys[0]).mapped(), added_sums_);
  while (!in_use_.empty()) move(in_use_.begin(), clean_);
  return {a, b, c, first};
}

}  // namespace blasoff
