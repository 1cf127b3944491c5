// What the dynamic loader has loaded. Nothing here touches `dlerror`.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string_view>

namespace blasoff::loader {

/// Calls `work` while no object can be added or removed. `work` must not call the loader, nor wait for a
/// thread that might. An exception from it is rethrown outside the loader's frames.
void hold_objects(void (*work)(const void*), const void* context);

template <class Work>
void with_objects_held(const Work& work) {
  hold_objects([](const void* context) { (*static_cast<const Work*>(context))(); }, &work);
}

// ---- These need `with_objects_held`.

/// The program itself. `l_next` leads through the other objects, in the order of their loading.
inline const link_map* first_object() { return _r_debug.r_map; }
/// The object's index in the loader's list, or -1 if it is no longer loaded.
int position_of(const link_map* object);
/// The object that a DT_NEEDED entry with this name stands for, or null.
const link_map* object_named(std::string_view name);
/// The objects that have been loaded so far, and those of them that are not in the program's list. An object
/// in another namespace counts as unloaded, which only makes a caller look at the list again.
struct LoadCounts {
  std::uint64_t loads = 0;
  std::uint64_t unloads = 0;
};
LoadCounts load_counts();
std::span<const Elf64_Phdr> segments_of(const link_map* object);

// ---- These do not need `with_objects_held`.

/// Null for generated code. Takes no lock with glibc 2.35 or later.
const link_map* object_holding(const void* address);
const link_map* our_object();

/// Notes the objects that were there when the process started, which are never unloaded. They can be told
/// only if blasoff was among them.
void note_start();
bool is_permanent(const link_map* object);

/// Whether the calling thread is inside `dlopen` or `dlclose`, as a library's constructor is. No other thread
/// can then use the loader, so the caller must not wait for a thread that might.
bool holds_loader_lock();
/// glibc's private state, which it exports as one object; empty if it does not.
std::span<const std::byte> loader_state();

}  // namespace blasoff::loader
