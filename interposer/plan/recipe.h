// A LAPACK call as a device does it: what goes up, the steps there, and what comes back.
#pragma once

#include <span>

#include "blas/fixed_list.h"
#include "lapack/problem.h"
#include "lapack/step.h"

namespace blasoff {

/// A matrix that crosses the link whole.
struct Shipment {
  View host;
  View device;
  bool has_real_diagonal = false;  ///< Its imaginary parts are taken as 0 on the way.
};

/// The polar decomposition is much the quicker, but perturbs a matrix that is nearly singular.
enum class SvdMethod : std::uint8_t { polar, iteration };

struct Recipe {
  FixedList<Shipment, 3> inputs;
  FixedList<lapack::SolverStep, 4> steps;
  FixedList<Shipment, 2> results;  ///< Eigenvectors are the last, and all of them are there.

  // These are on the device, and each is empty if the call has none.
  View pivots;
  View values;
  View infos;              ///< An `int` for each step, which starts as 0.
  View identity;           ///< It must start as the identity matrix.
  std::int64_t bytes = 0;  ///< Of device memory, without the steps' workspace.

  bool is_polar() const { return steps[0].kind == lapack::SolverStep::Kind::gesvdp; }
  bool uses_solver() const { return std::ranges::any_of(steps, &lapack::SolverStep::is_solvers); }
  double link_bytes() const;
};

/// With no `memory`, the views have addresses at which there is nothing. Needs `fits_any_device`.
Recipe make_recipe(const lapack::Problem& problem, SvdMethod method = SvdMethod::polar,
                   std::byte* memory = nullptr, Math math = Math::native);

/// With a guess at the workspace, which only cuSOLVER knows.
std::int64_t estimated_device_bytes(const lapack::Problem& problem);

/// Whether the extents are those that cuSOLVER's integers can hold.
bool fits_any_device(const lapack::Problem& problem);

}  // namespace blasoff
