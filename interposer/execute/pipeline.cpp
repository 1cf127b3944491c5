#include "execute/pipeline.h"

#include "execute/kernel_launch.h"
#include "hardware/known_faults.h"

namespace blasoff {
namespace {

/// The most steps that are planned but not yet launched. It bounds host memory, and how far packing can look
/// ahead.
constexpr std::size_t lookahead = 256;

Copy commit_of(const Call& call, const View& tile) {
  return {.direction = Direction::unpack,
          .tile = tile,
          .cols = {0, tile.all_cols()},
          .precision = call.routine.precision,
          .beta = is_sweep(call.routine.family) ? 0 : call.beta,
          .real_diagonal = is_hermitian(call.routine.family) && tile.part != Part::full};
}

std::size_t compute_streams_for(const Schedule::Share& share, Math math, const DeviceModel& device) {
  const KnownFault* fault = known_fault(Hazard::concurrent_tensor_kernels, device.cublas, device.capability);
  if (math != Math::native && fault != nullptr) return 1;
  return share.workspaces > 0 ? share.workspaces : cuda::compute_stream_count;
}

}  // namespace

Pipeline::Pipeline(const Call& call, const Schedule& schedule, const Schedule::Share& share,
                   const DeviceRun& run)
    : call_(call),
      plan_(share.plan),
      run_(run),
      math_(schedule.math),
      compute_streams_(compute_streams_for(share, schedule.math, run.lease.context().info().model)),
      streams_(run.lease.streams()),
      verifier_(run.options.settings.verify && !call.has_device_operand()
                    ? make_verifier(call, plan_.tiling, math_)
                    : nullptr),
      cache_(plan_.slots, is_sweep(call.routine.family)),
      slots_(run, plan_.tiling.slot_bytes),
      uploads_(run, slots_, schedule.chunk_bytes),
      downloads_(run, slots_, run.lease.download_ring(), verifier_.get()),
      stream_of_slot_(plan_.slots) {}

void Pipeline::add_upload(const View& tile, std::int64_t slot, bool is_input) {
  // A solved tile that was evicted comes back from the program's memory, so it must have arrived there.
  const bool solved = is_input && call_.routine.family == Family::trsm && overlaps(tile, call_.c);
  uploads_.add({.tile = tile}, slots_.view(slot, tile), slot, solved ? downloads_.added() : 0);
}

void Pipeline::add(const TileStep& step) {
  const auto [a, b, c, first] = cache_.place(step);
  const bool sweep = is_sweep(call_.routine.family);
  if (a.fresh) add_upload(step.call.a, a.slot, true);
  if (b.fresh) add_upload(step.call.b, b.slot, true);
  const bool is_sum = step.kind == TileStep::Kind::into_sum;
  const bool adds_sum = step.kind == TileStep::Kind::add_sum;
  if (c.fresh && sweep && !is_sum) add_upload(step.call.c, c.slot, false);
  // A result that the program keeps on the device has no slots to order its steps, so they share one stream.
  const bool staged = !call_.c.on_device();
  if (staged && first) {
    std::size_t& started = is_sum ? started_sums_ : started_results_;
    stream_of_slot_[c.slot] = cuda::first_compute_stream + started % compute_streams_;
    ++started;
  }
  const cuda::StreamId stream = staged ? stream_of_slot_[c.slot] : cuda::first_compute_stream;

  Launch& launch = launches_.emplace_back(
      Launch{step.call, {Use{a.slot, false}, Use{b.slot, false}, Use{c.slot, true}}, {}, stream, adds_sum});
  launch.call.a = slots_.view(a.slot, adds_sum ? step.call.c : step.call.a);
  launch.call.b = slots_.view(b.slot, step.call.b);
  launch.call.c = slots_.view(c.slot, step.call.c);
  if (staged && first && !sweep) launch.call.beta = 0;  // The commit adds beta·C.
  launch.needs = slots_.plan(Stage::compute, launch.uses);
  if (staged && step.last) add_downloads(step, c.slot);
}

void Pipeline::add_downloads(const TileStep& step, std::int64_t slot) {
  const View& tile = step.call.c;
  // A device that has been given up may wake, and must then find only our own memory to write to.
  const bool may_be_given_up = run_.options.settings.gpu_timeout > 0;
  const bool direct = call_.c.location == Location::pinned && !is_sweep(call_.routine.family) &&
                      call_.beta == 0.0 && !verifier_ && tile.part == Part::full && !may_be_given_up;
  const auto add_piece = [&](const Elements& piece) {
    const Range rows = piece.rows.after(-step.result.rows.first);
    const Range cols = piece.cols.after(-step.result.cols.first);
    const auto part_of = [&](const View& whole) {
      const bool is_triangle = tile.part != Part::full && rows.first == cols.first;
      return is_triangle ? whole.diagonal_block(rows) : whole.block(rows, cols);
    };
    downloads_.add(commit_of(call_, part_of(tile)), part_of(slots_.view(slot, tile)), {slot, piece, direct});
  };
  for_each_piece(call_, plan_.tiling, step, std::cref(add_piece));
}

std::span<std::byte> Pipeline::workspace_of(cuda::StreamId stream) const {
  const std::size_t bytes = run_.lease.workspace().size() / compute_streams_;
  return run_.lease.workspace().subspan((stream - cuda::first_compute_stream) * bytes, bytes);
}

bool Pipeline::advance() {
  bool moved = uploads_.advance(downloads_.finished());
  // One launch at a time, since cuBLAS takes long enough over each to let the link run dry.
  if (!launches_.empty() &&
      slots_.may_issue(Stage::compute, launches_.front().needs, launches_.front().stream)) {
    const Launch& launch = launches_.front();
    slots_.issue(Stage::compute, launch.stream, launch.uses, [&] {
      if (!launch.adds_sum)
        return launch_step(run_, launch.stream, launch.call, math_, workspace_of(launch.stream));
      streams_.add(launch.stream, launch.call);
      run_.options.gate.arm_after(launch.call.kind());
      return 0.0;
    });
    launches_.pop_front();
    moved = true;
  }
  return downloads_.advance() || moved;
}

template <class Condition>
void Pipeline::advance_until(Condition done) {
  Backoff backoff(!run_.options.beside_cpu);
  while (!done()) {
    run_.options.throw_if_stopped();
    if (advance() || run_.copies.help()) {
      backoff.reset();
    } else {
      run_.watchdog.check();
      backoff.pause();
    }
  }
}

void Pipeline::run() {
  const auto visit = [&](const TileStep& step) {
    add(step);
    advance();
    advance_until(
        [&] { return launches_.size() < lookahead && downloads_.added() - downloads_.finished() < 4096; });
  };
  run_.copies.prefault(call_.c);
  if (call_.has_device_operand()) run_.watchdog.await_programs_work();
  for_each_step(call_, plan_, std::cref(visit));
  advance_until(
      [&] { return launches_.empty() && downloads_.idle() && (!call_.c.on_device() || streams_.is_idle()); });
  if (Timeline* timeline = slots_.timeline()) timeline->finish();
}

}  // namespace blasoff
