#include "abi/lapack_entry.h"

#include <unistd.h>

#include <cstdio>

#include "cpu/nesting.h"
#include "lapack/row.h"
#include "runtime/lapack_operation.h"
#include "system/errand.h"

namespace blasoff {

namespace {

/// As the loader would have, at the first call of a function that no library has.
[[noreturn]] void end_for_lack_of(const char* symbol) {
  dprintf(STDERR_FILENO, "blasoff: error: undefined symbol: %s; the program needs a LAPACK\n", symbol);
  _exit(127);
}

}  // namespace

void* handle_lapack(const Passage& passage, Frame& frame) {
  if (passage.function == nullptr) end_for_lack_of(passage.name.data());
  const cpu::Choice& choice = *passage.cpu;
  const link_map* caller = loader::object_holding(frame.return_address());
  const std::optional<cpu::OuterCall> outer = cpu::enclosing_lapack(&frame, caller);
  if (!choice.is_good || Errand::is_in_own_work() || (outer && !outer->rules.lapack)) return passage.function;

  const Routine routine = passage.symbol.row().routine;
  lapack::Arguments arguments(lapack::signature_of(routine));
  for (std::size_t position = 0; position < arguments.size(); ++position)
    arguments.at(position) = frame.word<void*>(static_cast<int>(position));
  const lapack::Problem problem = lapack::decode(routine, choice.caller_width, arguments);
  if (problem.is_query()) return passage.function;

  Record record{.symbol = passage.name.data(),
                .caller = caller != nullptr ? caller->l_name : "",
                .cpu_blas = choice.path.c_str(),
                .cpu_make = choice.description.c_str()};
  LapackOperation operation(problem, {passage.function, choice.library, passage.name}, outer);
  const Routing routing = try_offload(operation, outer, record);
  if (routing.reason == Reason::invalid_arguments) {
    // The row comes first, since xerbla may not return.
    report_call(record, routing);
    return passage.function;
  }
  if (!routing.is_done) operation.run_on_cpu(routing);
  report_call(record, routing);
  frame.set_result(0);  // C callers may declare these routines to return an int.
  return nullptr;
}

}  // namespace blasoff
