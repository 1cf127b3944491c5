#include "execute/panel_runner.h"

#include <cmath>
#include <deque>

#include "execute/kernel_task.h"
#include "execute/matrix_copier.h"
#include "execute/strips.h"
#include "plan/solver_cost.h"

namespace blasoff {
namespace {

using lapack::DevicePanel;

/// One of the device's own panels, in the present wave.
struct OwnPanel {
  DevicePanel device{};
  std::vector<int> integers;  ///< The host's copy of `device.integers`.
  Scan input;
  Scan result;
  std::optional<std::int64_t> upload;  ///< This and the next are the copier's numbers.
  std::optional<std::int64_t> download;
  bool has_arrived = false;
  std::int64_t updates = 0;  ///< How many earlier panels it has been updated with.
  bool is_in_kernels = false;
  bool is_finished = false;
  bool is_being_saved = false;
  CopyJob job;  ///< The saving.

  std::int64_t index() const { return device.index; }
  bool is_finite() const { return std::isfinite(input.largest); }
};

/// A finished panel that has come back from the program's memory.
struct Source {
  DevicePanel device{};
  std::vector<int> pivots;
  std::int64_t upload = 0;
  bool has_arrived = false;
};

/// The kernels that one stream is working on. They are all for one panel.
struct Batch {
  std::optional<KernelTask> task;
  OwnPanel* target = nullptr;
  std::int64_t updates_after = 0;
  bool finishes = false;
  Clock::time_point start;
};

View view_of(std::vector<int>& integers) {
  const std::int64_t count = std::ssize(integers);
  return {reinterpret_cast<std::byte*>(integers.data()), count, 1, count, sizeof(int)};
}

class PanelRunner {
 public:
  PanelRunner(const PanelJob& job, const DeviceRun& run)
      : job_(job),
        panels_(job.panels),
        commits_(job.commits),
        run_(run),
        own_(job.panels, job.plan.devices, static_cast<std::int64_t>(run.outcome.share)),
        memory_(run.lease.device_memory()),
        buffer_bytes_(own_.buffer_bytes(std::ssize(memory_))),
        copier_(run, panels_.problem().precision(), job.chunk_bytes) {}
  ~PanelRunner() { finish_jobs(run_.copies, wave_); }
  PanelRunner(const PanelRunner&) = delete;
  PanelRunner& operator=(const PanelRunner&) = delete;

  void run() {
    try {
      for (std::int64_t first = own_.first(); first < panels_.count() && !commits_.is_stopped();) {
        const std::int64_t end = own_.end_of_wave(first, std::ssize(memory_));
        begin_wave(first, end);
        run_wave();
        first = end;
      }
    } catch (...) {
      commits_.stop();
      wind_down_after(cuda::current_failure());
      throw;
    }
    wait_for_device();
    if (Timeline* timeline = copier_.timeline()) timeline->finish();
  }

 private:
  void begin_wave(std::int64_t first, std::int64_t end) {
    wave_.clear();
    sources_.clear();
    next_source_ = 0;
    std::byte* memory = memory_.data() + buffer_bytes_;
    for (std::int64_t index = first; index < end; index = own_.after(index)) {
      OwnPanel& panel = wave_.emplace_back();
      panel.device = place_panel(panels_, index, panels_.part_of(index), memory);
      panel.integers.resize(panel.device.integers.rows);
      memory += panel_bytes(panels_, index);
    }
    sent_ = 0;
    committed_ = 0;
  }

  void run_wave() {
    Backoff backoff;
    while (committed_ < wave_.size() && !commits_.is_stopped()) {
      run_.options.throw_if_stopped();
      // In this order, the device gets its next work before this thread helps with a copy.
      const std::array moves{collect_kernels(),  notice_arrivals(), start_kernels(),  commit_next(),
                             send_next_source(), send_next_panel(), copier_.advance()};
      if (std::ranges::any_of(moves, std::identity{})) {
        backoff.reset();
        continue;
      }
      // With nothing queued, it is waiting for another device, which has a watchdog of its own.
      if (!is_device_idle()) run_.watchdog.check_blindly();
      backoff.pause();
    }
  }

  // ---- Uploads.

  bool is_cholesky() const { return !panels_.is_lu(); }

  /// Few uploads are queued at a time, so that a finished panel that others wait for is not long behind them.
  bool send_next_panel() {
    constexpr std::size_t most_queued = 2;
    if (sent_ == wave_.size() || (sent_ >= most_queued && !wave_[sent_ - most_queued].has_arrived))
      return false;
    OwnPanel& panel = wave_[sent_++];
    panel.upload =
        copier_.upload({panels_.part_of(panel.index()), panel.device.matrix, is_cholesky(), &panel.input});
    return true;
  }

  OwnPanel* own_panel(std::int64_t index) {
    const std::int64_t offset = index - wave_.front().index();
    return offset >= 0 && offset % job_.plan.devices == 0 ? &wave_[offset / job_.plan.devices] : nullptr;
  }

  std::int64_t updates_needed_by(const OwnPanel& panel) const {
    return std::min(panel.index(), panels_.factored_count());
  }

  bool is_still_needed(const Source& source) const {
    return std::ranges::any_of(wave_, [&](const OwnPanel& panel) {
      // A panel that is not finite ends the factorisation, so neither it nor any later one will be finished.
      return panel.index() > source.device.index && panel.updates <= source.device.index &&
             (panel.index() < first_not_finite_ || panel.is_in_kernels);
    });
  }

  bool send_next_source() {
    const std::int64_t end = updates_needed_by(wave_.back());
    while (next_source_ < end && own_panel(next_source_) != nullptr) ++next_source_;
    if (next_source_ >= std::min(end, commits_.count())) return false;
    if (sources_.size() == source_buffers) {
      if (!sources_.front().has_arrived || is_still_needed(sources_.front())) return false;
      sources_.pop_front();
    }
    const std::int64_t index = next_source_++;
    const View host = panels_.needed_part_of(index, std::max(index + 1, wave_.front().index()));
    const std::int64_t buffer = sources_sent_++ % static_cast<std::int64_t>(source_buffers);
    Source& source = sources_.emplace_back();
    source.device = place_panel(panels_, index, host, memory_.data() + buffer * panel_bytes(panels_, 0));
    source.upload = copier_.upload({host, source.device.matrix});
    if (is_cholesky()) return true;
    source.pivots = panels_.stored_pivots(index);
    const View pivots = view_of(source.pivots);
    source.upload = copier_.upload({pivots, source.device.integers.block({0, pivots.rows}, {0, 1})});
    return true;
  }

  bool notice_arrivals() {
    bool has_news = false;
    for (OwnPanel& panel : wave_) {
      if (panel.has_arrived) continue;
      if (!panel.upload || !copier_.has_uploaded(*panel.upload)) break;
      panel.has_arrived = true;
      if (!panel.is_finite()) first_not_finite_ = std::min(first_not_finite_, panel.index());
      has_news = true;
    }
    for (Source& source : sources_) {
      if (source.has_arrived || !copier_.has_uploaded(source.upload)) continue;
      source.has_arrived = true;
      has_news = true;
    }
    return has_news;
  }

  // ---- Kernels.

  /// Null unless that panel is finished and on the device.
  const DevicePanel* ready_source(std::int64_t index) {
    if (const OwnPanel* own = own_panel(index)) return own->is_finished ? &own->device : nullptr;
    const auto source =
        std::ranges::find(sources_, index, [](const Source& each) { return each.device.index; });
    return source != sources_.end() && source->has_arrived ? &source->device : nullptr;
  }

  OwnPanel* first_with_work() {
    for (OwnPanel& panel : wave_) {
      if (!panel.has_arrived || panel.index() >= first_not_finite_) break;
      if (panel.is_finished || panel.is_in_kernels) continue;
      if (panel.updates == updates_needed_by(panel) || ready_source(panel.updates) != nullptr) return &panel;
    }
    return nullptr;
  }

  bool start_kernels() {
    bool has_started = false;
    for (std::size_t stream = 0; stream < batches_.size(); ++stream) {
      OwnPanel* panel = batches_[stream].task ? nullptr : first_with_work();
      if (panel == nullptr) continue;
      start_batch(stream, *panel);
      has_started = true;
    }
    return has_started;
  }

  void start_batch(std::size_t stream, OwnPanel& panel) {
    const auto emulation_bytes = static_cast<std::size_t>(job_.plan.emulation_bytes);
    const std::span<std::byte> for_emulation =
        run_.lease.workspace().subspan(stream * emulation_bytes, emulation_bytes);
    std::vector<DeviceKernel> kernels;
    double seconds = 0;
    const auto add = [&](const lapack::PanelKernel& kernel) {
      if (const auto* call = std::get_if<Call>(&kernel)) {
        seconds += for_each_kernel_of_step(run_, *call, job_.plan.math, for_emulation,
                                           [&](const BlasKernel& cut) { kernels.emplace_back(cut); });
        return;
      }
      const lapack::Step step = std::get<lapack::SolverKernel>(kernel);
      const double of_solver =
          device_seconds({&step, 1}, Math::native, run_.options.settings, run_.options.rates);
      run_.outcome.kernel_seconds += of_solver;
      seconds += of_solver;
      kernels.emplace_back(std::get<lapack::SolverKernel>(kernel));
    };

    Batch& batch = batches_[stream];
    for (batch.updates_after = panel.updates; batch.updates_after < updates_needed_by(panel);
         ++batch.updates_after) {
      const DevicePanel* source = ready_source(batch.updates_after);
      if (source == nullptr) break;
      panels_.update(panel.device, *source, job_.plan.most_lines, add);
    }
    batch.finishes = batch.updates_after == updates_needed_by(panel);
    if (batch.finishes && panel.index() < panels_.factored_count()) panels_.factor(panel.device, add);

    batch.target = &panel;
    batch.start = Clock::now();
    panel.is_in_kernels = true;
    run_.watchdog.expect(Watchdog::blind_patience * seconds);
    // Only one panel is factored at a time, so the streams share cuSOLVER's workspace.
    batch.task.emplace(run_, cuda::first_compute_stream + stream, std::move(kernels),
                       run_.lease.workspace().subspan(panel_streams * emulation_bytes),
                       job_.solver_workspace.host);
  }

  bool collect_kernels() {
    bool has_collected = false;
    for (Batch& batch : batches_) {
      if (!batch.task || !batch.task->is_done()) continue;
      batch.task->collect();
      batch.task.reset();
      batch.target->updates = batch.updates_after;
      batch.target->is_finished = batch.finishes;
      batch.target->is_in_kernels = false;
      if (Timeline* timeline = copier_.timeline()) {
        const auto track = static_cast<int>(&batch - batches_.data());
        timeline->add_on_host(Activity::compute, batch.start, Clock::now(), track);
      }
      has_collected = true;
    }
    return has_collected;
  }

  // ---- Downloads.

  bool save_next() {
    for (std::size_t i = committed_; i < wave_.size() && commits_.may_save(wave_[i].index()); ++i) {
      OwnPanel& panel = wave_[i];
      if (panel.is_being_saved) continue;
      run_.copies.start(panel.job, commits_.copy_to_save(panel.index()));
      panel.is_being_saved = true;
      return true;
    }
    return false;
  }

  bool commit_next() {
    if (save_next()) return true;
    OwnPanel& panel = wave_[committed_];
    if (commits_.count() != panel.index() || !panel.is_being_saved || !panel.job.done()) return false;
    if (panel.index() == first_not_finite_) {
      commits_.refuse(Reason::not_finite);
      return true;
    }
    if (!panel.is_finished) return false;
    if (!panel.download) {
      commits_.begin();
      if (panel.index() < panels_.factored_count())
        copier_.download({view_of(panel.integers), panel.device.integers});
      panel.download = copier_.download(
          {panels_.part_of(panel.index()), panel.device.matrix, is_cholesky(), &panel.result});
      return true;
    }
    if (!copier_.has_downloaded(*panel.download)) return false;
    commits_.conclude(panel.integers, panel.result);
    ++committed_;
    return true;
  }

  // ---- Ending.

  bool is_device_idle() const {
    cuda::StreamSet& streams = run_.lease.streams();
    const bool is_computing = std::ranges::any_of(
        batches_, [](const Batch& batch) { return batch.task && !batch.task->is_done(); });
    return !is_computing && streams.is_idle(cuda::upload_stream) && streams.is_idle(cuda::download_stream);
  }

  void give_up_kernels() {
    for (Batch& batch : batches_) {
      if (batch.task) batch.task->give_up();
    }
  }

  /// After a stop, kernels and copies may still be under way. A program that is exiting waits only briefly.
  void wait_for_device() {
    const auto deadline = Clock::now() + std::chrono::milliseconds(250);
    try {
      for (const Backoff backoff; !is_device_idle(); backoff.pause()) {
        run_.watchdog.check_blindly();
        if (*run_.options.is_exiting && Clock::now() > deadline) run_.options.throw_if_stopped();
      }
    } catch (...) {
      give_up_kernels();
      run_.lease.allocator().close(cuda::current_failure());
      throw;
    }
    collect_kernels();
  }

  void wind_down_after(const cuda::Error& failure) noexcept {
    if (failure.reason == Reason::device_timeout) {
      give_up_kernels();
      return;
    }
    try {
      wait_for_device();
    } catch (...) {
      // Ignored: the first failure is the one to report.
    }
  }

  const PanelJob& job_;
  const lapack::Panels& panels_;
  PanelCommits& commits_;
  const DeviceRun& run_;
  const DevicePanels own_;
  const std::span<std::byte> memory_;
  const std::int64_t buffer_bytes_;

  std::deque<OwnPanel> wave_;
  std::size_t sent_ = 0;  ///< This and the next count panels of the wave.
  std::size_t committed_ = 0;
  std::int64_t first_not_finite_ = panels_.count();
  std::deque<Source> sources_;  ///< Those in the buffers, the oldest first.
  std::int64_t next_source_ = 0;
  std::int64_t sources_sent_ = 0;
  std::array<Batch, panel_streams> batches_;
  MatrixCopier copier_;  ///< It comes last, so that its copies end before what they refer to.
};

}  // namespace

void run_panels(const PanelJob& job, const DeviceRun& run) { PanelRunner(job, run).run(); }

}  // namespace blasoff
