// The streams and handles that one call works with. No CUDA type appears here.
#pragma once

#include <span>

#include "blas/call.h"
#include "hardware/arithmetic.h"
#include "lapack/kernel.h"

namespace blasoff::cuda {

/// A non-blocking stream. Lanes are ordered against each other only by `Lanes::wait`.
using Lane = std::size_t;
inline constexpr Lane upload_lane = 0;
inline constexpr Lane download_lane = 1;
inline constexpr Lane first_compute_lane = 2;
inline constexpr Lane compute_lane_count = 4;
/// It has no work of its own. A mark on it is reached when the program's default streams have done theirs.
inline constexpr Lane program_lane = first_compute_lane + compute_lane_count;
inline constexpr Lane lane_count = program_lane + 1;

/// A point in a lane's work. Tickets count up from 1; 0 is always reached.
using Ticket = std::uint64_t;
/// A point in a lane's work whose time the device notes.
using Stamp = std::size_t;

/// `height` runs of `width` bytes between pinned host memory and device memory.
struct Transfer {
  std::byte* host;
  std::int64_t host_pitch;
  std::byte* device;
  std::int64_t device_pitch;
  std::int64_t width;
  std::int64_t height;
};

/// Both must last until the step is done.
struct Workspace {
  std::span<std::byte> device;
  std::span<std::byte> host;
};

/// How one kernel is to compute.
struct Arithmetic {
  Math math = Math::native;
  /// For FP64 emulation: device memory that no other stream uses meanwhile.
  std::span<std::byte> workspace{};
  /// If set, pinned memory that gets the mantissa bits which emulation took, or -1 if it went native.
  int* bits_taken = nullptr;
};

/// A transfer has one layer, and a pitch that fits in 32 bits.
inline bool is_one_transfer(const View& view) { return view.layers == 1 && view.pitch_bytes() < 1L << 31; }

/// Each lane is for one thread at a time, on which the context is current. What takes no lane uses them all.
/// Everything throws `Error`.
class Lanes {
 public:
  virtual ~Lanes() = default;

  virtual void upload(const Transfer& transfer) = 0;
  virtual void download(const Transfer& transfer) = 0;
  /// `call`'s views are in device memory. gemmt also overwrites the other triangle, unless that is the
  /// program's.
  virtual void compute(Lane lane, const Call& call, const Arithmetic& arithmetic) = 0;

  /// c = beta·c + a, both in device memory.
  virtual void add(Lane lane, const Call& call) = 0;

  /// Sets device memory to 0, on the upload lane.
  virtual void clear(std::span<std::byte> memory) = 0;
  virtual void copy(Lane lane, const lapack::MatrixCopy& copy) = 0;
  /// It may block until the device has done the kernel. Gives the amount by which a polar SVD has perturbed
  /// the singular values, and else 0.
  virtual double solve(Lane lane, const lapack::SolverKernel& kernel, const Workspace& workspace) = 0;

  /// Whether `mark` may be called: each lane has a fixed number of events.
  virtual bool has_room(Lane lane) = 0;
  virtual Ticket mark(Lane lane) = 0;
  virtual bool reached(Lane lane, Ticket ticket) = 0;
  /// Later work on `lane` starts only when `other` has reached the ticket.
  virtual void wait(Lane lane, Lane other, Ticket ticket) = 0;
  virtual bool is_idle() = 0;
  virtual bool is_idle(Lane lane) = 0;
  /// Grows whenever a lane reaches a ticket.
  virtual Ticket progress() = 0;
  /// Blocks until every lane is idle, which is for ever if the device hangs.
  virtual void drain() = 0;

  /// Destroys the cuBLAS and cuSOLVER handles, which hold device memory. It waits for the whole device.
  virtual void destroy_handles() = 0;

  virtual Stamp stamp(Lane lane) = 0;
  /// Both must have been reached.
  virtual double seconds_between(Stamp start, Stamp end) = 0;
  virtual void forget_stamps() = 0;
};

}  // namespace blasoff::cuda
