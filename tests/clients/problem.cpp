#include "problem.h"

#include <array>
#include <sstream>

namespace client {

std::string Spelling::of(const std::string& routine) const {
  const std::size_t place = pattern.find_first_of("*#");
  std::string name = routine;
  for (char& c : name) c = pattern[place] == '#' ? static_cast<char>(std::toupper(c)) : c;
  return std::string(pattern).replace(place, 1, name);
}

std::vector<std::string> split(const std::string& list) {
  std::vector<std::string> items;
  std::istringstream stream(list);
  for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  return items;
}

std::vector<Spelling> spellings_in(const std::string& list) {
  std::vector<Spelling> spellings;
  for (const std::string& item : split(list))
    spellings.push_back({item.substr(item.find(':') + 1), item.starts_with("wide:")});
  return spellings;
}

void Problem::set_extents(std::int64_t rows, std::int64_t cols, std::int64_t depth) {
  n = cols;
  m = writes_triangle() ? n : rows;
  k = depth;
  if (is_symm() || is_triangular()) k = side == 'L' ? m : n;
}

std::string Problem::describe() const {
  std::ostringstream text;
  text << spelling.of(routine) << (row_major ? " row-major" : "") << " trans " << trans_a << trans_b
       << " side " << side << " uplo " << uplo << " diag " << diag << " m " << m << " n " << n << " k " << k
       << " alpha " << alpha << " beta " << beta << (b_is_a ? " B is A" : "");
  return text.str();
}

const std::vector<std::string>& all_routines() {
  static const auto* const routines = [] {
    auto* names = new std::vector<std::string>;
    for (const std::string family : {"gemm", "symm", "hemm", "syrk", "herk", "syr2k", "her2k", "trmm", "trsm",
                                     "gemmt", "gemmtr", "gemm3m"}) {
      const bool complex_only = family[0] == 'h' || family == "gemm3m";
      for (const char precision : std::string(complex_only ? "cz" : "sdcz"))
        names->push_back(precision + family);
    }
    return names;
  }();
  return *routines;
}

Problem random_problem(std::mt19937_64& random, const std::string& routine, const Spelling& spelling,
                       std::int64_t least, std::int64_t most) {
  const auto one_of = [&](std::string_view letters) { return letters[random() % letters.size()]; };
  const auto extent = [&] { return least + static_cast<std::int64_t>(random() % (most - least + 1)); };
  const auto scalar = [&](bool real) {
    // Eighths, which every precision holds exactly.
    const auto part = [&] { return static_cast<double>(random() % 12 + 1) / (random() % 2 == 0 ? 8 : -8); };
    return random() % 4 == 0 ? Number(1) : Number{part(), real ? 0 : part()};
  };
  Problem p{.routine = routine, .spelling = spelling};
  p.row_major = spelling.is_cblas() && random() % 2 == 0;
  const bool restricted = (p.is_rank_k() || p.is_rank_2k()) && p.is_complex();
  const char* const restricted_ops = p.is_hermitian() ? "NC" : "NT";
  p.trans_a = one_of(restricted ? restricted_ops : "NTC");
  p.trans_b = one_of("NTC");
  p.side = one_of("LR");
  p.uplo = one_of("UL");
  p.diag = one_of("NU");
  const std::array extents{extent(), extent(), extent()};
  p.b_is_a = (p.is_gemm() || p.is_rank_2k()) && random() % 8 == 0;
  p.set_extents(extents[0], extents[p.b_is_a ? 0 : 1], extents[p.b_is_a ? 0 : 2]);
  p.alpha = scalar(p.has_real_alpha());
  p.beta = random() % 3 == 0 ? 0 : scalar(p.has_real_beta());
  p.most_padding = 3;
  if (least == 0 && random() % 6 == 0) p.alpha = 0;
  return p;
}

}  // namespace client
