#include "loader/loaded_objects.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <exception>

#include "loader/elf_object.h"
#include "loader/fork_fence.h"
#include "loader/thread_id.h"

namespace blasoff::loader {

/// glibc's `dl_find_object`, which came with version 2.35. A build for an older one still uses it where it
/// exists.
struct FoundObject {
  std::array<std::uintptr_t, 3> before;
  const link_map* object;
  std::array<std::uintptr_t, 12> after;
};
[[gnu::weak, gnu::visibility("default")]] int find_object(const void* address,
                                                          FoundObject* found) asm("_dl_find_object");

namespace {

constinit std::atomic<int> permanent_count = 0;

template <class Visitor>
void for_each_header(Visitor visit) {
  dl_iterate_phdr([](dl_phdr_info* info, std::size_t,
                     void* visitor) { return (*static_cast<Visitor*>(visitor))(*info) ? 0 : 1; },
                  &visit);
}

bool is_within(const dl_phdr_info& info, const void* address) {
  const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(address) - info.dlpi_addr;
  return std::ranges::any_of(std::span(info.dlpi_phdr, info.dlpi_phnum), [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && offset - segment.p_vaddr < segment.p_memsz;
  });
}

}  // namespace

void hold_objects(void (*work)(const void*), const void* context) {
  std::exception_ptr failure;
  {
    const ForkFence fence;
    // The lock of `dl_iterate_phdr` is the one that guards the list, and is recursive.
    for_each_header([&](const dl_phdr_info&) {
      try {
        work(context);
      } catch (...) {
        failure = std::current_exception();
      }
      return false;
    });
  }
  if (failure) std::rethrow_exception(failure);
}

int position_of(const link_map* object) {
  int position = 0;
  for (const link_map* each = first_object(); each != nullptr; each = each->l_next, ++position) {
    if (each == object) return position;
  }
  return -1;
}

const link_map* object_named(std::string_view name) {
  const link_map* each = first_object();
  for (; each != nullptr; each = each->l_next) {
    const std::string_view path = each->l_name;
    if (path == name || path.substr(path.rfind('/') + 1) == name || ElfObject(each).soname() == name) break;
  }
  return each;
}

LoadCounts load_counts() {
  LoadCounts counts;
  for_each_header([&](const dl_phdr_info& info) {
    counts.loads = info.dlpi_adds;
    return false;
  });
  // `dlpi_subs` would be the obvious source, but glibc miscounts it after `dlmopen`, so that it can fall.
  counts.unloads = counts.loads;
  for (const link_map* each = first_object(); each != nullptr; each = each->l_next) --counts.unloads;
  return counts;
}

std::span<const Elf64_Phdr> segments_of(const link_map* object) {
  std::span<const Elf64_Phdr> segments;
  for_each_header([&](const dl_phdr_info& info) {
    if (info.dlpi_addr == object->l_addr && is_within(info, object->l_ld))
      segments = {info.dlpi_phdr, info.dlpi_phnum};
    return segments.empty();
  });
  return segments;
}

const link_map* object_holding(const void* address) {
  if (find_object != nullptr) {
    FoundObject found;
    return find_object(address, &found) == 0 ? found.object : nullptr;
  }
  const link_map* holder = nullptr;
  with_objects_held([&] {
    for_each_header([&](const dl_phdr_info& info) {
      if (!is_within(info, address)) return true;
      holder = first_object();
      while (holder != nullptr && !is_within(info, holder->l_ld)) holder = holder->l_next;
      return false;
    });
  });
  return holder;
}

const link_map* our_object() {
  static constinit std::atomic<const link_map*> ours = nullptr;
  if (ours == nullptr) ours = object_holding(&permanent_count);
  return ours;
}

void note_start() {
  with_objects_held([] {
    int count = 0;
    // A preloaded or linked library comes before libc in the list. One from `dlopen` comes after.
    bool is_ahead_of_libc = false;
    for (const link_map* each = first_object(); each != nullptr; each = each->l_next) {
      if (count > position_of(our_object()) && ElfObject(each).soname() == "libc.so.6")
        is_ahead_of_libc = true;
      ++count;
    }
    if (is_ahead_of_libc) permanent_count = count;
  });
}

bool is_permanent(const link_map* object) {
  // The first `permanent_count` objects of the list never change, so this needs no lock.
  const link_map* each = first_object();
  for (int count = permanent_count; count > 0; --count) {
    if (each == object) return true;
    if (count > 1) each = each->l_next;
  }
  return false;
}

std::span<const std::byte> loader_state() {
  static constinit std::atomic<const std::byte*> first = nullptr;
  static constinit std::atomic<std::size_t> size = 0;
  if (first == nullptr) {
    with_objects_held([] {
      for (const link_map* each = first_object(); each != nullptr && first == nullptr; each = each->l_next) {
        const ElfObject object(each);
        if (!object.soname().starts_with("ld")) continue;
        const Elf64_Sym* symbol = object.find({"_rtld_global"});
        if (symbol == nullptr) continue;
        size = symbol->st_size;
        first = static_cast<const std::byte*>(object.address_of(*symbol));
      }
    });
  }
  return {first.load(), first != nullptr ? size.load() : 0};
}

// glibc has no call for this. But its locks are ordinary recursive mutexes, somewhere in its state.
[[gnu::no_sanitize("address", "thread")]] bool holds_loader_lock() {
  const std::span<const std::byte> state = loader_state();
  const pid_t thread = thread_id();
  for (std::size_t at = 0; at + sizeof(pthread_mutex_t) <= state.size(); at += alignof(pthread_mutex_t)) {
    const auto& lock = reinterpret_cast<const pthread_mutex_t*>(state.data() + at)->__data;
    if (lock.__owner == thread && lock.__count > 0 && lock.__kind == PTHREAD_MUTEX_RECURSIVE_NP) return true;
  }
  return false;
}

}  // namespace blasoff::loader
