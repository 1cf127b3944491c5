#include "case.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <array>
#include <limits>
#include <sstream>

#include "config/options.h"
#include "config/values.h"
#include "lapack/row.h"

namespace blasoff::tools {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> items;
  std::istringstream stream(text);
  for (std::string item; std::getline(stream, item, separator);) items.push_back(item);
  return items;
}

std::string extents_taken_by(Family family) {
  if (family == Family::gemm) return "m, n and k";
  return has_side(family) ? "m and n" : "n and k";
}

/// A solver takes one right-hand side, unless it is told of more.
lapack::Problem parse_problem(Routine routine, const std::vector<std::int64_t>& extents, bool values_only) {
  constexpr std::array names{"m", "n", "k", "nrhs"};
  std::array<std::int64_t, 4> values{extents[0], extents[0], extents[0], 1};
  std::string taken;
  std::size_t count = 0;
  constexpr std::array parameters{lapack::Parameter::m, lapack::Parameter::n, lapack::Parameter::k,
                                  lapack::Parameter::nrhs};
  const lapack::Signature signature = lapack::signature_of(routine);
  for (const lapack::Parameter each : signature) {
    if (!is_extent(each)) continue;
    const auto place = std::ranges::find(parameters, each) - parameters.begin();
    if (count < extents.size()) values[place] = extents[count];
    if (count > 0) taken += ", ";
    taken += names[place];
    ++count;
  }
  std::string no_vectors;
  for (const lapack::Parameter each : signature) {
    const bool is_job = each == lapack::Parameter::job || each == lapack::Parameter::job_v;
    if (is_flag(each))
      no_vectors += is_job ? 'N' : lapack::row_of(routine.family).letters(routine.precision, each)[0];
  }
  const auto problem = lapack::problem_of_shape(routine, values[0], values[1], values[2], values[3],
                                                values_only ? no_vectors : "");
  if (extents.size() != 1 && extents.size() != count)
    throw std::runtime_error(routine.name() + " takes one extent for a square problem, or " + taken);
  if (!problem.is_valid())
    throw std::runtime_error(routine.name() + " does not accept these values of " + taken);
  return problem;
}

}  // namespace

double Case::flops() const { return problem ? lapack::effort_of(*problem).flops : call.flops(); }

Case parse_shape(const std::string& name, std::vector<std::int64_t> extents, bool values_only) {
  const auto routine = Routine::named(lower_case(name));
  if (!routine)
    throw std::runtime_error("\"" + name +
                             "\" is not a level-3 routine such as dgemm, or a LAPACK one such as dgesv");
  if (values_only &&
      !(is_lapack(routine->family) && lapack::signature_of(*routine).has(lapack::Parameter::job)))
    throw std::runtime_error("--values-only is for an eigenproblem or an SVD, and " + name + " is neither");
  if (is_lapack(routine->family) && !extents.empty())
    return {{}, false, parse_problem(*routine, extents, values_only)};
  const Family family = routine->family;
  if (extents.size() == 1) extents.resize(3, extents[0]);
  if (extents.size() == 2 && has_side(family)) extents.push_back(extents[0]);
  if (extents.size() == 2 && writes_triangle(family)) extents.insert(extents.begin(), extents[0]);
  if (extents.size() == 3) {
    Call call = call_of_shape(*routine, extents[0], extents[1], extents[2]);
    if (has_side(family) && call.k != extents[2]) {
      call = call_of_shape(*routine, extents[0], extents[1], extents[2], Side::right);
    }
    if (call.m == extents[0] && call.k == extents[2]) return {call};
  }
  throw std::runtime_error(name + " takes one extent for a square problem, or " + extents_taken_by(family));
}

Case parse_case(const std::string& text) {
  const auto fields = split(text, ':');
  if (fields.size() < 2) throw std::runtime_error("\"" + text + "\" is not a case such as dgemm:8192");
  std::vector<std::int64_t> extents;
  try {
    for (const std::string& extent : split(fields[1], 'x')) {
      extents.push_back(parse_integer(extent, 1, std::numeric_limits<std::int32_t>::max()));
    }
  } catch (const BadValue& expected) {
    throw std::runtime_error(text + ": an extent must be " + expected.what());
  }
  Case parsed = parse_shape(fields[0], extents);
  if (is_only_timed(parsed.routine().family))
    throw std::runtime_error(text + ": blasoff never offloads this routine");
  if (info_of(parsed.routine().family).kind == FamilyKind::linpack)
    throw std::runtime_error(text + ": only R has this routine; dgels and dgeqrf run the same kernels");
  if (fields.size() == 2) return parsed;
  if (fields.size() > 3 || (fields[2] != "beta1" && fields[2] != "fresh"))
    throw std::runtime_error(text + ": the extents may be followed by either beta1 or fresh");
  if (parsed.problem || is_sweep(parsed.call.routine.family))
    throw std::runtime_error(text + ": " + fields[2] + " does not apply to a routine that works in place");
  parsed.fresh = fields[2] == "fresh";
  parsed.call.beta = parsed.fresh ? 0 : 1;
  return parsed;
}

std::vector<std::string> lapack_cases(const std::vector<std::int64_t>& sizes) {
  std::vector<std::string> cases;
  for (const std::int64_t size : sizes) {
    for (const char* routine : {"dgesv", "dpotrf", "dgeqrf", "dsyevd", "dgesdd", "dsysv"})
      cases.push_back(fmt::format("{}:{}", routine, size));
    cases.push_back(fmt::format("dgelsd:{}x{}x1", 12 * size, ceil_div(size, 4)));
  }
  return cases;
}

std::vector<std::string> standard_cases(const std::vector<std::int64_t>& sizes) {
  std::vector<std::string> cases;
  for (const char* routine : {"dgemm", "dsymm", "dsyrk", "dsyr2k", "dtrmm", "dtrsm"}) {
    for (const std::int64_t size : sizes) cases.push_back(fmt::format("{}:{}", routine, size));
  }
  const std::int64_t n = sizes[sizes.size() / 2];
  for (const char* routine : {"sgemm", "cgemm", "zgemm", "zhemm", "zherk", "zher2k"}) {
    cases.push_back(fmt::format("{}:{}", routine, n));
  }
  cases.push_back(fmt::format("dgemm:{}:beta1", n));
  cases.push_back(fmt::format("dgemm:{}:fresh", n));
  for (const std::int64_t k : {n / 16, n / 8})
    cases.push_back(fmt::format("dgemm:{0}x{0}x{1}:beta1", 2 * n, k));
  cases.push_back(fmt::format("dgemm:{0}x{1}x{1}", 16 * n, n / 16));
  cases.push_back(fmt::format("dgemm:{1}x{1}x{0}", 16 * n, n / 16));
  std::ranges::copy(lapack_cases({sizes.front()}), std::back_inserter(cases));
  return cases;
}

}  // namespace blasoff::tools
