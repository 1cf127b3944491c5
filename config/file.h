// Choosing the config file and reading it.
#pragma once

#include <cstdint>
#include <optional>

#include "config/assignment.h"

namespace blasoff {

enum class Syntax : std::uint8_t { toml, nvblas };

struct ConfigFile {
  std::string path;  ///< Empty if there is none.
  Syntax syntax = Syntax::toml;
  Reading reading;
  Reading site{};  ///< The site's defaults, which the file overrides.

  /// Whether the file is /dev/null, which stands for having no settings but the defaults.
  bool is_none() const { return path == "/dev/null"; }
};

/// The first of the usual files that is there, over the site's defaults.
ConfigFile read_config_file();
/// Unless the syntax is given, a name that ends in ".conf" is NVBLAS's.
ConfigFile read_config_file(const std::string& path, std::optional<Syntax> syntax = {});

inline constexpr const char* site_config_variable = "BLASOFF_SITE_CONFIG";

/// Where this user's own files belong, if there is a home to put them in.
std::optional<std::string> user_config_folder();
std::optional<std::string> user_config_path();

}  // namespace blasoff
