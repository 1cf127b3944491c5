#include "base/reason.h"
#include "config/load.h"
#include "config/options.h"
#include "config/toml_reader.h"
#include "config_editor.h"
#include "support/catch.h"
#include "support/text.h"

using namespace blasoff;
using test::replaced;
using test::source_file;

namespace {

Config config_of(const std::string& text) { return make_config(read_toml(text, "f.toml")); }

}  // namespace

TEST_CASE("The most specific table wins, and an override beats them all") {
  const Reading file = read_toml("tile = 1\n[dgemm]\ntile = 4\n[gemm]\ntile = 3\n[d]\ntile = 2\n", "f.toml");
  const Config config = make_config(file);
  for (const auto& [routine, tile] : {std::pair{"strsm", 1}, {"dtrsm", 2}, {"sgemm", 3}, {"dgemm", 4}}) {
    CHECK(config.of(test::present(Routine::named(routine))).tile == tile);
  }
  CHECK(make_config(file, {{{}, "tile", "9", "BLASOFF_TILE"}}).of({}).tile == 9);
}

TEST_CASE("Values are read as people write them") {
  const auto [text, bytes] = GENERATE(table<std::string, std::int64_t>({{"'2GiB'", 2L << 30},
                                                                        {"'256 kib'", 256 << 10},
                                                                        {"'1.5G'", 3L << 29},
                                                                        {"'2GB'", 2'000'000'000},
                                                                        {"4_096", 4096},
                                                                        {"1e6", 1'000'000}}));
  CHECK(config_of("device_memory = " + text).process.device_memory == bytes);
  const Config config = config_of(
      "MODE = ' GPU '\nthreshold = '512'\ndevices = [2, 0]\nlink_rate = 21.8e6\n[DGEMM]\ntile = 64.0");
  CHECK(config.warnings.empty());
  CHECK(config.process.mode == Mode::gpu);
  CHECK(config.process.threshold == 512);
  CHECK(config.process.devices.ids == std::vector{2, 0});
  CHECK(config.process.link_rate == 21.8e6);
  CHECK(config.of({}).tile == 64);
}

TEST_CASE("A bad value gets one warning with file, line and cause, and the default applies") {
  const auto [line, cause] = GENERATE(table<std::string, std::string>({
      {"tile = 0", "whole number from 1"},
      {"tile = 2.5", "whole number"},
      {"threshold = '2k'", "not \"2k\""},
      {"threshold = nan", "whole number"},
      {"mode = 'fast'", "one of auto, cpu, gpu"},
      {"mode = 2026-01-01", "must be a string"},
      {"cpu_share = 7", "a fraction"},
      {"autopin = 'maybe'", "one of false, true"},
      {"device_memory = '2 GiBs'", "a size such as"},
      {"gpu_rate = -1", "a rate"},
      {"devices = []", "a list of device ids"},
      {"tiles = 4", "no such key"},
      {"dgem.tile = 4", "[dgem] is not a precision"},
      {"dherk.tile = 4", "[dherk] is not"},
      {"d.report = 'x'", "concerns the whole process"},
  }));
  const Config config = config_of("# comment\n" + line);
  REQUIRE(config.warnings.size() == 1);
  CAPTURE(config.warnings[0]);
  CHECK(config.warnings[0].starts_with("f.toml:2: "));
  CHECK(config.warnings[0].find(cause) != std::string::npos);
  CHECK(config.of({}) == default_settings());
}

TEST_CASE("A file means the same with CRLF, a BOM, tabs or trailing blanks") {
  const std::string clean = "# größe\nmode = \"gpu\"\n[trsm]\nthreshold = 100\n";
  for (const std::string& text : {replaced(clean, '\n', "\r\n"), "\xEF\xBB\xBF" + clean,
                                  replaced(clean, ' ', "\t"), replaced(clean, '\n', "  \n")}) {
    CHECK(config_of(text).warnings.empty());
    CHECK(config_of(text).routines == config_of(clean).routines);
  }
}

TEST_CASE("The sample file and the manual have every option, at its default") {
  const std::string sample = source_file("config/blasoff.toml");
  const std::string manual = source_file("docs/configuration.md");
  CHECK(config_of(sample).warnings.empty());
  CHECK(config_of(sample).process == default_settings());
  CHECK(read_toml(sample, "").assignments.size() == options().size());
  for (const Option& option : options()) {
    const std::string row =
        "| `" + std::string(option.key) + "` | `" + std::string(option.default_value) + "` |";
    CAPTURE(row);
    CHECK(manual.find(row) != std::string::npos);
  }
}

TEST_CASE("The manual has every reason") {
  for (std::size_t i = 0; i < reason_count; ++i) {
    const auto reason = static_cast<Reason>(i);
    const std::string row =
        "| `" + std::string(name_of(reason)) + "` | " + std::string(meaning_of(reason)) + " |";
    CAPTURE(row);
    CHECK(test::contains(source_file("docs/reports.md"), row));
  }
}

TEST_CASE("Editing a config changes only the values asked for") {
  const std::vector<Assignment> rates{
      {"", "link_rate", "5", "a"}, {"d", "gpu_rate", "6", "b"}, {"s", "gpu_rate", "7", "c"}};
  const std::string edited = tools::with_values("# top\n[ d ] # doubles\ntile = 8", "f", rates);
  CHECK(
      edited ==
      "link_rate = 5  # a\n# top\n[ d ] # doubles\ngpu_rate = 6  # b\ntile = 8\n\n[s]\ngpu_rate = 7  # c\n");
  CHECK(tools::with_values(edited, "f", rates) == edited);
  CHECK_THROWS(tools::with_values("d = { gpu_rate = 1, tile = 8 }", "f", rates));
  CHECK_THROWS(tools::with_values("mode = gpu", "f", rates));
}
