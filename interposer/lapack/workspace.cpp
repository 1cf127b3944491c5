#include "lapack/workspace.h"

#include <algorithm>
#include <utility>

#include "lapack/row.h"

namespace blasoff::lapack {

namespace {

constexpr std::array all_lengths{Parameter::lwork, Parameter::lrwork, Parameter::liwork};

}  // namespace

double WorkspaceQuery::best(Parameter length) {
  using enum Parameter;
  if (!std::exchange(has_asked_, true)) {
    std::int64_t query = -1;
    // A query writes to the first element of each workspace, and may write to these other outputs.
    constexpr std::array written{work, rwork, iwork, found, rank, ilo, ihi, norm, info};
    std::array<std::array<std::int64_t, 8>, written.size()> scratch{};
    Problem asked = problem_;
    for (const Parameter each : all_lengths) asked.arguments.set(each, &query);
    auto* next = scratch.data();
    for (const Parameter each : written) {
      asked.arguments.set(each, next);
      ++next;
    }
    asked.arguments.pass_to(function_);
    lengths_[0] = asked.real(work);
    if (asked.arguments.has(rwork)) lengths_[1] = asked.real(rwork);
    if (asked.arguments.has(iwork)) lengths_[2] = static_cast<double>(asked.integer(iwork));
  }
  return lengths_[std::ranges::find(all_lengths, length) - all_lengths.begin()];
}

bool WorkspaceQuery::suffices() {
  const OffloadedRow& row = offloaded_row_of(problem_);
  return std::ranges::all_of(all_lengths, [&](Parameter length) {
    if (problem_.arguments[length] == nullptr) return true;
    const auto given = static_cast<double>(problem_.integer(length));
    return given >= 1 && (given >= row.least_workspace(problem_, length) || given >= best(length));
  });
}

void WorkspaceQuery::answer() {
  using enum Parameter;
  const Arguments& arguments = problem_.arguments;
  if (arguments[lwork] != nullptr) store(problem_.routine.precision, arguments[work], best(lwork));
  const bool answers_all = offloaded_row_of(problem_).answers_for_every_workspace();
  if (arguments.has(answers_all ? rwork : lrwork))
    store(problem_.routine.real_precision(), arguments[rwork], best(lrwork));
  if (arguments.has(answers_all ? iwork : liwork))
    problem_.set_integer(iwork, 0, static_cast<std::int64_t>(best(liwork)));
}

}  // namespace blasoff::lapack
