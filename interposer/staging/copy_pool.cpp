#include "staging/copy_pool.h"

#include <chrono>
#include <thread>
#include <utility>

#include "cuda/profiler.h"
#include "staging/prefault.h"
#include "system/threads.h"

namespace blasoff {
namespace {

constexpr std::int64_t piece_bytes = 256 << 10;
/// Handing over a copy this small costs more than doing it.
constexpr std::int64_t inline_bytes = 64 << 10;
constexpr std::chrono::microseconds polling_in_call{2000};
constexpr std::chrono::microseconds polling_otherwise{100};

}  // namespace

/// One entry for each piece; one thread pushes, and any may pop.
class PieceQueue {
 public:
  bool push(CopyJob* job) {
    const std::uint64_t position = pushed_.load(std::memory_order_relaxed);
    if (position - popped_.load() == entries_.size()) return false;
    entries_[position % entries_.size()].store(job, std::memory_order_relaxed);
    pushed_.store(position + 1);
    return true;
  }

  CopyJob* pop() {
    for (std::uint64_t position = popped_.load(); position < pushed_.load();) {
      CopyJob* job = entries_[position % entries_.size()].load(std::memory_order_relaxed);
      if (popped_.compare_exchange_weak(position, position + 1)) return job;
    }
    return nullptr;
  }

  bool empty() const { return popped_.load() == pushed_.load(); }

 private:
  std::array<std::atomic<CopyJob*>, 2048> entries_{};
  alignas(128) std::atomic<std::uint64_t> pushed_ = 0;
  alignas(128) std::atomic<std::uint64_t> popped_ = 0;
};

/// The waiting pieces of one call.
struct CopyPool::Channel {
  void run_columns(CopyJob& job, Range cols) {
    const Copy& copy = job.copy_;
    const cuda::ProfilerRange range(copy.direction == Direction::pack ? "pack" : "unpack");
    const auto start = Clock::now();
    if (job.work_ != nullptr) {
      (*job.work_)(cols);
    } else {
      copy_columns(copy, cols);
    }
    const auto end = Clock::now();
    if (cols.first == copy.cols.first) job.started_ = start;
    job.ended_.store(end, std::memory_order_relaxed);
    busy[static_cast<std::size_t>(copy.direction)].fetch_add((end - start).count(),
                                                             std::memory_order_relaxed);
  }

  bool run_piece(Direction preferred) {
    const auto first = static_cast<std::size_t>(preferred);
    CopyJob* job = queues[first].pop();
    if (job == nullptr) job = queues[1 - first].pop();
    if (job == nullptr) return false;
    const Range all = job->copy_.cols;
    const std::int64_t col =
        all.first + job->claimed_.fetch_add(1, std::memory_order_relaxed) * job->piece_cols_;
    run_columns(*job, {col, std::min(job->piece_cols_, all.end() - col)});
    job->remaining_.fetch_sub(1, std::memory_order_release);
    return true;
  }

  std::array<PieceQueue, 2> queues;  ///< By direction.
  Prefault prefault;
  Channel* next = nullptr;
  alignas(128) std::array<std::atomic<Clock::rep>, 2> busy{};  ///< By direction.
  std::atomic<bool> is_taken = true;
};

CopyPool::Client::Client(CopyPool& pool, bool may_poll)
    : pool_(pool), channel_(pool.idle_channel()), may_poll_(may_poll) {
  for (auto& busy : channel_.busy) busy = 0;
  if (may_poll_) ++pool_.polling_clients_;
}

CopyPool::Client::~Client() {
  channel_.prefault.stop();
  if (may_poll_) --pool_.polling_clients_;
  channel_.is_taken = false;
}

void CopyPool::Client::start(CopyJob& job, const Copy& copy) {
  job.copy_ = copy;
  if (copy.bytes() <= inline_bytes) return channel_.run_columns(job, copy.cols);
  job.piece_cols_ =
      ceil_div(std::clamp(copy.bytes() / pool_.threads_, inline_bytes / 2, piece_bytes), copy.staged_pitch);
  const std::int64_t pieces = ceil_div(copy.cols.size, job.piece_cols_);
  job.remaining_ = pieces;
  for (std::int64_t piece = 0; piece < pieces; ++piece) {
    while (!channel_.queues[static_cast<std::size_t>(copy.direction)].push(&job))
      channel_.run_piece(copy.direction);
  }
  pool_.wake_workers();
}

void CopyPool::Client::for_columns(const View& matrix, const std::function<void(Range)>& work) {
  CopyJob job;
  job.work_ = &work;
  start(job, {.direction = Direction::unpack,
              .tile = matrix,
              .cols = {0, matrix.cols},
              .staged_pitch = matrix.rows * matrix.element_bytes});
  while (!job.done()) {
    if (!help()) std::this_thread::yield();
  }
}

bool CopyPool::Client::help() { return channel_.run_piece(Direction::pack); }

void CopyPool::Client::prefault(const View& result) {
  if (pool_.threads_ > 1) channel_.prefault.start(result);
}

double CopyPool::Client::busy_seconds(Direction direction) const {
  return Seconds(Clock::duration(channel_.busy[static_cast<std::size_t>(direction)])).count() /
         pool_.threads_;
}

CopyPool::Channel& CopyPool::idle_channel() {
  for (Channel* channel = channels_; channel != nullptr; channel = channel->next) {
    if (!channel->is_taken.exchange(true)) return *channel;
  }
  auto* channel = new Channel;
  while (!channels_.compare_exchange_weak(channel->next, channel)) {
  }
  return *channel;
}

bool CopyPool::run_pieces(Direction preferred) {
  bool moved = false;
  for (Channel* channel = channels_; channel != nullptr; channel = channel->next) {
    if (channel->run_piece(preferred)) moved = true;
  }
  for (Channel* channel = channels_; channel != nullptr && !moved; channel = channel->next)
    moved = channel->prefault.step();
  return moved;
}

bool CopyPool::has_pieces() const {
  for (const Channel* channel = channels_; channel != nullptr; channel = channel->next) {
    if (!std::ranges::all_of(channel->queues, &PieceQueue::empty)) return true;
  }
  return false;
}

void CopyPool::wake_workers() {
  if (!started_ && !started_.exchange(true)) {
    for (int i = 1; i < threads_; ++i) {
      // Most prefer packing, which the GPU is waiting for; the rest keep the download ring moving.
      const Direction preferred = i % 3 == 0 ? Direction::unpack : Direction::pack;
      // Any number of workers will do, since each caller also copies.
      start_thread("blasoff-copy", [this, preferred] { work(preferred); });
    }
  }
  if (sleepers_ > 0) {
    ++wake_count_;
    wake_all(wake_count_);
  }
}

void CopyPool::work(Direction preferred) {
  placement_.enter();
  auto idle_since = Clock::now();
  while (true) {
    if (run_pieces(preferred)) {
      idle_since = Clock::now();
    } else if (Clock::now() - idle_since < (polling_clients_ > 0 ? polling_in_call : polling_otherwise)) {
      std::this_thread::yield();
    } else {
      const std::uint32_t seen = wake_count_;
      ++sleepers_;
      if (!has_pieces()) sleep_while(wake_count_, seen);
      --sleepers_;
      idle_since = Clock::now();
    }
  }
}

}  // namespace blasoff
