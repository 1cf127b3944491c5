#include "staging/streaming.h"

#include <cstdint>
#include <cstring>

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include "system/processors.h"

namespace blasoff {

#ifdef __x86_64__

namespace {

constexpr std::size_t line_bytes = 64;

// A whole line is loaded before any of it is stored, so that its write-combining buffer fills at once.
#define BLASOFF_STREAM_LINES(bits, instructions, load, store)                                            \
  [[gnu::target(instructions)]] void stream_lines_##bits(std::byte* to, const std::byte* from,           \
                                                         std::size_t bytes, std::size_t ahead) {         \
    using Vector = __m##bits##i;                                                                         \
    constexpr std::size_t count = line_bytes / sizeof(Vector);                                           \
    for (const std::byte* end = from + bytes; from < end; from += line_bytes, to += line_bytes) {        \
      __builtin_prefetch(from + ahead);                                                                  \
      Vector line[count]; /* NOLINT(modernize-avoid-c-arrays): std::array drops the type's attributes */ \
      for (std::size_t i = 0; i < count; ++i) line[i] = load(reinterpret_cast<const Vector*>(from) + i); \
      for (std::size_t i = 0; i < count; ++i) store(reinterpret_cast<Vector*>(to) + i, line[i]);         \
    }                                                                                                    \
  }
BLASOFF_STREAM_LINES(512, "avx512f", _mm512_loadu_si512, _mm512_stream_si512)
BLASOFF_STREAM_LINES(256, "avx", _mm256_loadu_si256, _mm256_stream_si256)
BLASOFF_STREAM_LINES(128, "sse2", _mm_loadu_si128, _mm_stream_si128)

}  // namespace

void stream_bytes(std::byte* to, const std::byte* from, std::size_t bytes, std::size_t next) {
  // Only whole cache lines gain; a partial one would be flushed piece by piece.
  const std::size_t head = -reinterpret_cast<std::uintptr_t>(to) % line_bytes;
  if (bytes < head + 4 * line_bytes) {
    std::memcpy(to, from, bytes);
    return;
  }
  // The hardware's prefetcher is slow to find each new run. So a short run is fetched while the run before it
  // is copied.
  constexpr std::size_t longest_short_run = 16 << 10;
  constexpr std::size_t distance_in_run = 2 << 10;
  constexpr std::size_t page_bytes = 4 << 10;
  const bool is_short = bytes <= longest_short_run;
  const std::size_t ahead = is_short ? next : distance_in_run;
  // A short run's pages are touched two runs ahead, so that the TLB has them in time.
  for (std::size_t offset = 0; is_short && offset < bytes + page_bytes; offset += page_bytes) {
    __builtin_prefetch(from + 2 * next + offset, 0, 1);
  }
  const std::size_t body = (bytes - head) / line_bytes * line_bytes;
  const int bits = vector_bits();
  auto* stream_lines = stream_lines_128;
  if (bits == 256) stream_lines = stream_lines_256;
  if (bits == 512) stream_lines = stream_lines_512;
  std::memcpy(to, from, head);
  stream_lines(to + head, from + head, body, ahead);
  std::memcpy(to + head + body, from + head + body, bytes - head - body);
}

void finish_streaming() { _mm_sfence(); }

#else

// Arm and POWER cores detect a run of whole-line writes by themselves.
void stream_bytes(std::byte* to, const std::byte* from, std::size_t bytes, std::size_t /*next*/) {
  std::memcpy(to, from, bytes);
}
void finish_streaming() {}

#endif

}  // namespace blasoff
