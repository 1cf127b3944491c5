// Settings from their sources, each of which overrides the less specific sources.
#pragma once

#include <span>

#include "config/file.h"
#include "config/settings.h"

namespace blasoff {

/// The defaults, then each layer `beneath`, the file, and `overrides`. In one layer, the order is the top
/// level, [precision], [lapack], [family] and [routine].
Config make_config(const Reading& file, const std::vector<Assignment>& overrides = {},
                   std::span<const Reading> beneath = {});

/// This process's BLASOFF_* variables, as they are now.
std::vector<Assignment> read_variables();

/// From the site's defaults, the `tuned` rates, a config file, `variables` and `flags`, the strongest last.
Config load_config(const ConfigFile& file = read_config_file(), const std::vector<Assignment>& flags = {},
                   const Reading& tuned = {}, const std::vector<Assignment>& variables = read_variables());

/// From "key=value" or "table.key=value". `make_config` says if anything is wrong with it.
Assignment assignment_in(std::string_view text, const std::string& origin);

}  // namespace blasoff
