#pragma once

#include <string>
#include <vector>

namespace blasoff {

/// One `key = value` as a source gave it, not yet checked.
struct Assignment {
  std::string table;  ///< Empty at the top level.
  std::string key;
  std::string value;
  std::string origin;  ///< "file:line", or a variable's name.
  std::size_t line = 0;
  std::string written_as{};  ///< The keyword that stood for the key, if any.
  int layer = 0;             ///< A higher layer beats the layers below, whatever their tables.
};

/// Any further warnings are only counted.
inline constexpr std::size_t most_warnings = 20;

/// What a reader found, and what it had to leave out.
struct Reading {
  std::vector<Assignment> assignments;
  std::vector<std::string> warnings;
};

}  // namespace blasoff
