// An object that has been bound to another must keep that one loaded. The loader sees to this for the
// references that it binds. blasoff must do the same for the GOT entries that it writes itself.
#pragma once

#include <link.h>

namespace blasoff::loader {

/// Records that `importer` has been bound to `provider`. Needs `with_objects_held`.
void note_dependency(const link_map* importer, const link_map* provider);
/// Whether an importer of this unloaded provider is still loaded, for a reason of the loader's that we cannot
/// see. Needs `with_objects_held`.
bool is_missed(const link_map* provider);

using Close = int(void*);
/// Calls `close(handle)`, and unloads what the loader would unload if it knew of the noted dependencies.
int close_minding_dependencies(Close* close, void* handle);

}  // namespace blasoff::loader
