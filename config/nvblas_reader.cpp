#include "config/nvblas_reader.h"

#include <algorithm>

#include "config/options.h"
#include "config/suggestion.h"
#include "config/values.h"

namespace blasoff {
namespace {

struct Keyword {
  std::string name;
  std::string table;
  std::string key;
  /// For a keyword that takes no value: what its presence means, and its absence.
  const char* on = nullptr;
  const char* off = nullptr;
};

std::vector<Keyword> all_keywords() {
  std::vector<Keyword> keywords{{"NVBLAS_LOGFILE", {}, "log"},
                                {"NVBLAS_TRACE_LOG_ENABLED", {}, "log_level", "debug", "warn"},
                                {"NVBLAS_CPU_BLAS_LIB", {}, "cpu_blas"},
                                {"NVBLAS_GPU_LIST", {}, "devices"},
                                {"NVBLAS_TILE_DIM", {}, "tile"},
                                {"NVBLAS_AUTOPIN_MEM_ENABLED", {}, "autopin", "true", "false"}};
  for (std::size_t i = 0; i < Routine::blas_count; ++i) {
    if (!Routine::at(i).exists()) continue;
    const std::string routine = Routine::at(i).name();
    keywords.push_back({"NVBLAS_GPU_DISABLED_" + upper_case(routine), routine, "mode", "cpu", "auto"});
    keywords.push_back({"NVBLAS_CPU_RATIO_" + upper_case(routine), routine, "cpu_share"});
  }
  return keywords;
}

/// What follows a keyword, less any '=', quotes and comment.
std::string_view value_in(std::string_view rest) {
  rest = trimmed(rest);
  if (rest.starts_with('=')) rest = trimmed(rest.substr(1));
  if (!rest.starts_with('"') && !rest.starts_with('\'')) return trimmed(rest.substr(0, rest.find('#')));
  const std::size_t close = rest.find(rest.front(), 1);
  if (close == std::string_view::npos) throw std::runtime_error("its quote is not closed");
  const std::string_view after = trimmed(rest.substr(close + 1));
  if (!after.empty() && !after.starts_with('#'))
    throw std::runtime_error("something follows its quoted value");
  return rest.substr(1, close - 1);
}

/// Throws the reason for which the line cannot be used.
Assignment assignment_of(const std::string& word, std::string_view rest, const std::vector<Keyword>& keywords,
                         bool suggest) {
  const auto keyword = std::ranges::find(keywords, upper_case(word), &Keyword::name);
  if (keyword == keywords.end()) {
    Suggestion suggestion(word);
    for (std::size_t i = 0; suggest && i < keywords.size(); ++i) suggestion.consider(keywords[i].name);
    throw std::runtime_error("there is no such keyword" + suggestion.text());
  }
  std::string value(value_in(rest));
  if (keyword->on != nullptr) {
    try {
      value = value.empty() || parse_switch(value) ? keyword->on : keyword->off;
    } catch (const BadValue&) {
      throw std::runtime_error("it takes no value");
    }
  }
  if (value.empty()) throw std::runtime_error("it needs a value");
  return {.table = keyword->table, .key = keyword->key, .value = value, .origin = {}, .written_as = word};
}

}  // namespace

Reading read_nvblas(std::string_view text, const std::string& file) {
  if (text.find('\0') != std::string_view::npos)
    return {{}, {file + ": the file is ignored: it is not UTF-8 text"}};
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  const auto keywords = all_keywords();
  Reading reading;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::size_t length = std::min(text.find_first_of("\r\n"), text.size());
    const std::string_view line = trimmed(text.substr(0, length));
    text.remove_prefix(std::min(text.size(), length + (text.substr(length).starts_with("\r\n") ? 2 : 1)));
    if (line.empty() || line.starts_with('#')) continue;

    const std::string word(line.substr(0, line.find_first_of(" \t=#", 1)));
    const std::string origin = file + ":" + std::to_string(number);
    try {
      reading.assignments.push_back(
          assignment_of(word, line.substr(word.size()), keywords, reading.warnings.size() < most_warnings));
      reading.assignments.back().origin = origin;
      reading.assignments.back().line = number;
    } catch (const std::runtime_error& cause) {
      reading.warnings.push_back(origin + ": " + excerpt(word) + " is ignored: " + cause.what());
    }
  }
  return reading;
}

}  // namespace blasoff
