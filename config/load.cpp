#include "config/load.h"

#include <algorithm>
#include <bitset>
#include <span>
#include <tuple>

#include "config/environment.h"
#include "config/options.h"
#include "config/suggestion.h"
#include "config/values.h"

namespace blasoff {
namespace {

/// How specific a table is for a routine, from 0 for the top level. -1 if the table does not cover the
/// routine.
int closeness(std::string_view table, Routine routine) {
  if (table.empty()) return 0;
  if (table == routine.precision_name()) return 1;
  if (table == "lapack") return is_lapack(routine.family) ? 2 : -1;
  if (table == routine.family_name()) return 3;
  return table.starts_with(routine.precision_name()) && table.substr(1) == routine.family_name() ? 4 : -1;
}

using Routines = std::bitset<Routine::index_count>;

Routines routines_of(std::string_view table) {
  Routines routines;
  for (std::size_t i = 0; i < routines.size(); ++i)
    routines[i] = Routine::at(i).exists() && closeness(table, Routine::at(i)) >= 0;
  return routines;
}

void check_table(const std::string& name, bool suggest) {
  if (routines_of(name).any()) return;
  Suggestion suggestion(name);
  for (std::size_t i = 0; suggest && i < Routine::index_count; ++i) {
    const Routine routine = Routine::at(i);
    if (!routine.exists()) continue;
    for (const std::string& table :
         {std::string(routine.precision_name()), std::string(routine.family_name()), routine.name(),
          std::string("lapack")})
      suggestion.consider(table);
  }
  throw std::runtime_error("[" + excerpt(name) + "] is not a precision, a family or a routine" +
                           suggestion.text());
}

/// The assignment in its plain spelling. Throws the reason for which it cannot be used.
Assignment accept(Assignment assignment, bool suggest) {
  assignment.table = lower_case(assignment.table);
  assignment.key = lower_case(assignment.key);
  assignment.value = std::string(trimmed(assignment.value));
  const Option* option = find_option(assignment.key);
  if (option == nullptr) {
    Suggestion suggestion(assignment.key);
    for (std::size_t i = 0; suggest && i < options().size(); ++i) suggestion.consider(options()[i].key);
    throw std::runtime_error("there is no such key" + suggestion.text());
  }
  if (!assignment.table.empty()) {
    check_table(assignment.table, suggest);
    if (option->scope == Scope::process)
      throw std::runtime_error("it concerns the whole process, and belongs above the first table");
  }
  try {
    Settings trial;
    option->assign(trial, assignment.value);
  } catch (const BadValue& expected) {
    throw std::runtime_error(std::string("expected ") + expected.what() + ", not \"" +
                             excerpt(assignment.value) + "\"");
  }
  return assignment;
}

/// Whether `later` overrides `earlier` for every routine.
bool hides(const Assignment& later, const Assignment& earlier) {
  if (later.key != earlier.key) return false;
  if (later.layer == earlier.layer) return later.table == earlier.table;
  return (routines_of(earlier.table) & ~routines_of(later.table)).none();
}

/// `all` gets every usable assignment, and `config` gets those that are in force.
void accept_all(std::span<const Assignment> assignments, int layer, std::vector<Assignment>& all,
                Config& config) {
  for (const Assignment& assignment : assignments) {
    try {
      Assignment accepted = accept(assignment, config.warnings.size() < most_warnings);
      accepted.layer = layer;
      std::erase_if(config.assignments, [&](const Assignment& earlier) { return hides(accepted, earlier); });
      std::erase_if(all, [&](const Assignment& earlier) {
        return earlier.key == accepted.key && earlier.table == accepted.table;
      });
      config.assignments.push_back(accepted);
      all.push_back(accepted);
    } catch (const std::runtime_error& cause) {
      const std::string& name = assignment.written_as.empty() ? assignment.key : assignment.written_as;
      config.warnings.push_back(assignment.origin + ": " + excerpt(name) + " is ignored: " + cause.what());
    }
  }
}

/// `settings` with the assignments of at least closeness `least` applied, the strongest last.
Settings applied(const std::vector<Assignment>& assignments, Routine routine, int least, Settings settings) {
  std::vector<std::tuple<int, int, const Assignment*>> order;
  for (const Assignment& each : assignments) {
    const int close = closeness(each.table, routine);
    if (close >= least) order.emplace_back(each.layer, close, &each);
  }
  std::ranges::sort(order);
  for (const auto& [layer, close, each] : order) find_option(each->key)->assign(settings, each->value);
  return settings;
}

}  // namespace

Config make_config(const Reading& file, const std::vector<Assignment>& overrides,
                   std::span<const Reading> beneath) {
  Config config{default_settings(), {}, {}, {}, {}};
  std::vector<Assignment> all;
  int layer = 0;
  const auto add = [&](const Reading& reading) {
    config.warnings.insert(config.warnings.end(), reading.warnings.begin(), reading.warnings.end());
    accept_all(reading.assignments, layer, all, config);
    ++layer;
  };
  std::ranges::for_each(beneath, add);
  add(file);
  const int first_override = layer;
  for (const Assignment& each : overrides) accept_all({&each, 1}, first_override + each.layer, all, config);
  if (config.warnings.size() > most_warnings) {
    const std::size_t rest = config.warnings.size() - most_warnings;
    config.warnings.resize(most_warnings);
    config.warnings.push_back(std::to_string(rest) + " more settings are ignored");
  }
  for (const Assignment& each : config.assignments) {
    if (each.table.empty()) find_option(each.key)->assign(config.process, each.value);
  }
  // Most configs have no table, and their values need not be read again for each routine.
  const bool has_tables =
      std::ranges::any_of(config.assignments, [](const Assignment& each) { return !each.table.empty(); });
  for (std::size_t i = 0; i < Routine::index_count; ++i) {
    const Routine routine = Routine::at(i);
    Settings& settings = config.routines.emplace_back(
        applied(config.assignments, routine, has_tables ? 0 : 1, config.process));
    if (!is_lapack(routine.family)) continue;
    const Settings own = applied(all, routine, closeness("lapack", routine), {});
    settings.lapack_threshold = own.threshold;
    settings.lapack_on_gpu_error = own.on_gpu_error;
  }
  return config;
}

Assignment assignment_in(std::string_view text, const std::string& origin) {
  const std::size_t equals = std::min(text.find('='), text.size());
  const std::string name = lower_case(std::string(trimmed(text.substr(0, equals))));
  const std::string value(text.substr(std::min(equals + 1, text.size())));
  const std::size_t dot = name.find('.');
  if (dot == std::string::npos) return {{}, name, value, origin};
  return {name.substr(0, dot), name.substr(dot + 1), value, origin};
}

std::vector<Assignment> read_variables() {
  std::vector<Assignment> variables;
  for (const Option& option : options()) {
    const std::string name = option.variable();
    if (const auto value = variable(name.c_str()))
      variables.push_back({{}, std::string(option.key), *value, name});
  }
  const std::string table_keys = variable(table_keys_variable).value_or("");
  for (std::size_t first = 0; first < table_keys.size();) {
    const std::size_t end = std::min(table_keys.find(';', first), table_keys.size());
    const std::string_view entry = trimmed(std::string_view(table_keys).substr(first, end - first));
    if (!entry.empty()) variables.push_back(assignment_in(entry, table_keys_variable));
    first = end + 1;
  }
  return variables;
}

Config load_config(const ConfigFile& file, const std::vector<Assignment>& flags, const Reading& tuned,
                   const std::vector<Assignment>& variables) {
  std::vector<Assignment> overrides = variables;
  for (Assignment flag : flags) {
    ++flag.layer;  // Flags beat variables.
    overrides.push_back(std::move(flag));
  }
  const std::array beneath{file.site, tuned};
  Config config =
      make_config(file.reading, overrides, std::span(beneath).first(file.is_none() ? 0 : beneath.size()));
  config.file = file.path;
  return config;
}

}  // namespace blasoff
