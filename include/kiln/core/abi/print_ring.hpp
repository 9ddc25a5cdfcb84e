// The host's end of the rings that GPUs print to: from records to standard output.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdio>
#include <cstdlib>
#include <forward_list>
#include <mutex>
#include <string>

#include <kiln/core/abi/device_abi.hpp>
#include <kiln/core/config.hpp>
#include <kiln/core/error.hpp>
#include <kiln/core/numbers/float_environment.hpp>
#include <kiln/core/process_wide.hpp>
#include <kiln/core/warning.hpp>

namespace kiln::detail {

/// The text of a record, given its bytes after the size. A kernel that writes out of bounds may
/// have damaged those, so only the conversions that `print` makes are followed.
inline std::string format_record(std::string_view bytes) {
  const DefaultFloatEnvironment environment;
  const auto take_words = [&](std::size_t count) {
    const std::string_view taken = bytes.substr(0, 8 * count);
    bytes.remove_prefix(taken.size());
    return taken;
  };
  const auto take_text = [&] {
    const std::size_t length = std::min(bytes.find('\0'), bytes.size());
    return std::string(take_words(length / 8 + 1).substr(0, length));
  };
  const auto take_number = [&] {
    unsigned long long bits = 0;
    take_words(1).copy(reinterpret_cast<char*>(&bits), sizeof bits);
    return bits;
  };

  const std::string format = take_text();
  std::string text;
  for (std::size_t at = 0; at < format.size();) {
    if (format[at] != '%' || format[at + 1] == '%') {
      text += format[at];
      at += format[at] == '%' ? 2U : 1U;
      continue;
    }
    std::size_t last = std::min(format.find_first_not_of("-+ #.0123456789", at + 1), format.size());
    const bool is_wide = format.compare(last, 2, "ll") == 0;
    if (is_wide) last += 2;
    const std::string specification = format.substr(at, last + 1 - at);
    const auto is_one_of = [&](std::string_view letters) {
      return letters.find(format[last]) != std::string_view::npos;
    };
    const auto put = [&](auto value) {
      const std::size_t start = text.size();
      const auto length = static_cast<std::size_t>(
          std::max(std::snprintf(nullptr, 0, specification.c_str(), value), 0));
      text.resize(start + length);
      std::snprintf(&text[start], length + 1, specification.c_str(), value);
    };
    if (is_wide) {
      if (is_one_of("duoxX")) put(take_number());
    } else if (is_one_of("duoxXc")) {
      put(static_cast<unsigned>(take_number()));
    } else if (is_one_of("eEfFgG")) {
      put(std::bit_cast<double>(take_number()));
    } else if (is_one_of("s")) {
      put(take_text().c_str());
    }
    at = last + 1;
  }
  return text;
}

/// The memory is the process's, not the driver's, so it can be read after a fault or at exit.
class PrintRing : Immovable {
 public:
  explicit PrintRing(std::size_t bytes) : capacity_(bytes / sizeof(Word)) {
    memory_ = ::mmap(nullptr, size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory_ == MAP_FAILED)
      fail<OutOfMemory>({"the host has no room for a buffer of ", bytes,
                         " bytes to print to. Lower KILN_PRINT_BYTES"});
  }
  ~PrintRing() { ::munmap(memory_, size()); }

  void* data() const { return memory_; }
  std::size_t size() const { return status_bytes + capacity_ * sizeof(Word); }

  /// The ring's pointers where `data()` is mapped at `address`. `counters` is left null.
  kiln_PrintRing seen_at(void* address) const {
    return {static_cast<Word*>(address) + status_bytes / sizeof(Word), capacity_,
            static_cast<kiln_PrintRing::Status*>(address), nullptr};
  }

  /// Prints the records that are complete, and frees their room. Returns the ring's size in bytes
  /// if a record has been lost since the last call, and else 0.
  std::size_t drain(std::FILE* file) {
    const kiln_PrintRing ring = seen_at(memory_);
    const Word start = ring.status->read;
    Word position = start;
    std::string bytes;
    while (const Word size = std::min(
               __atomic_load_n(&ring.words[position % capacity_], __ATOMIC_ACQUIRE), capacity_)) {
      bytes.clear();
      for (const Word end = position + size; position < end; ++position) {
        Word& word = ring.words[position % capacity_];
        bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
        word = 0;
      }
      const std::string text = format_record(std::string_view(bytes).substr(sizeof(Word)));
      std::fwrite(text.data(), 1, text.size(), file);
    }
    if (position != start) {
      std::fflush(file);
      __atomic_store_n(&ring.status->read, position, __ATOMIC_SEQ_CST);
    }
    const bool has_lost = __atomic_exchange_n(&ring.status->has_lost, 0, __ATOMIC_RELAXED) != 0;
    return has_lost ? capacity_ * sizeof(Word) : 0;
  }

 private:
  using Word = unsigned long long;
  static constexpr std::size_t status_bytes = 128;  ///< A GPU's cache line.

  Word capacity_;
  void* memory_;
};

/// All of the process's rings.
class PrintRings {
 public:
  PrintRing& add(std::size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (process_.exchange(::getpid()) == 0) std::atexit([] { process_wide<PrintRings>().flush(); });
    return rings_.emplace_front(bytes);
  }

  void remove(const PrintRing& ring) {
    const std::lock_guard lock(mutex_);
    rings_.remove_if([&](const PrintRing& each) { return &each == &ring; });
  }

  void flush() {
    // The driver keeps the memory that it has mapped out of a forked child.
    if (const pid_t owner = process_; owner == 0 || owner != ::getpid()) return;
    std::unique_lock lock(mutex_);
    std::size_t full_bytes = 0;
    for (PrintRing& ring : rings_) full_bytes = std::max(full_bytes, ring.drain(stdout));
    if (full_bytes == 0) return;
    const std::string topic = concat({"lost output ", ++losses_});
    lock.unlock();
    warn_once(topic,
              {"some of what kernels printed is lost: it overflowed the buffer of ", full_bytes,
               " bytes. Raise KILN_PRINT_BYTES, or wait for the GPU more often"});
  }

 private:
  std::mutex mutex_;
  std::forward_list<PrintRing> rings_;
  std::atomic<pid_t> process_{0};  ///< 0 until there has been a ring.
  std::size_t losses_ = 0;
};

/// Shows what GPUs have printed so far. It makes no call to the driver.
inline void flush_prints() { process_wide<PrintRings>().flush(); }

}  // namespace kiln::detail
