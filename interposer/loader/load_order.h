// Symbol lookup for a glibc whose private records blasoff cannot read. It uses only the public list of loaded
// objects and their DT_NEEDED entries. All of this needs `with_objects_held`.
#pragma once

#include "loader/scopes.h"

namespace blasoff::loader {

/// Searches the object and all that it needs, breadth first, as the loader does for a handle.
Definition find_in_group_of(const link_map* root, const SymbolName& name, Skip skip);

/// Searches the objects that came with the program, behind `after` if that is set, and then the group with
/// which `importer` was loaded, if that is set. The list does not say which later objects are global, so the
/// answer is marked as doubtful if any other of them has the name.
Definition find_by_load_order(const link_map* importer, const SymbolName& name, Skip skip,
                              const link_map* after);

}  // namespace blasoff::loader
