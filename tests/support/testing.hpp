// What every test file uses.
#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <kiln/kiln.hpp>

/// Lets a failed comparison show the elements.
template <class T>
struct doctest::StringMaker<std::vector<T>> {
  static String convert(const std::vector<T>& values) {
    constexpr std::size_t most = 32;
    String text = "{";
    for (std::size_t k = 0; k < values.size() && k < most; ++k) {
      text += (k == 0 ? "" : ", ") + toString(static_cast<const T&>(values[k]));
    }
    return text + (values.size() > most ? ", ...}" : "}");
  }
};

namespace testing {

using Ints = std::vector<int>;
using Parts = std::initializer_list<std::string_view>;

/// Decorators, as in `TEST_CASE("..." * needs_gpu())`. Elsewhere the test counts as skipped.
doctest::skip needs_gpu();
doctest::skip needs_cpu();
/// On a GPU, or on the CPU device under KILN_SIMULATE.
doctest::skip needs_gpu_plans();

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

inline std::string as_text(const std::vector<std::byte>& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Checks that `text` holds each part, and shows it if not.
void check_contains(const std::string& text, Parts parts,
                    kiln::detail::SourceLocation where = kiln::detail::SourceLocation::current());

/// This file and a line as messages give them, as in "capture_test.cpp:12".
std::string here(int lines_below = 0,
                 kiln::detail::SourceLocation where = kiln::detail::SourceLocation::current());

/// Checks that `action` throws an `Exception` whose message holds each part.
template <class Exception, class Action>
void check_throws(Action action, Parts parts,
                  kiln::detail::SourceLocation where = kiln::detail::SourceLocation::current()) {
  try {
    action();
    ADD_FAIL_CHECK_AT(where.file, where.line, "nothing was thrown");
  } catch (const Exception& error) {
    check_contains(error.what(), parts, where);
  }
}

/// Launches `body` on a copy of `values`, and returns what they became.
template <class T = int, class Body>
std::vector<T> run(const std::vector<T>& values, Body body, const kiln::Launch& launch = {1, 1},
                   const kiln::KernelOptions& options = {}) {
  auto array = kiln::to_device(values);
  kiln::Kernel<void(kiln::Span<T>)>(body, options)(launch, array);
  return kiln::to_host(array);
}

/// Sets or unsets an environment variable while it lives.
class ScopedVariable {
 public:
  ScopedVariable(std::string name, const std::optional<std::string>& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  std::string name_;
  std::optional<std::string> old_;
};

/// Collects kiln's warnings while it lives.
class CaughtWarnings {
 public:
  CaughtWarnings();
  CaughtWarnings(const CaughtWarnings&) = delete;
  ~CaughtWarnings();

  std::vector<std::string> all;
};

/// While it lives, it sees each kernel that is loaded.
class OnLoad final : public kiln::detail::Hook {
 public:
  explicit OnLoad(std::function<void(const kiln::CompiledKernel&)> see);
  ~OnLoad() override;

 private:
  void on_load(const kiln::CompiledKernel& kernel) const override { see_(kernel); }

  std::function<void(const kiln::CompiledKernel&)> see_;
  const Hook* earlier_;
};

/// On the CPU device, every kernel that a test loads also goes through NVRTC.
void set_cross_check(bool is_on);

/// A test that counts compiles holds one of these.
class WithoutCrossCheck {
 public:
  WithoutCrossCheck() { set_cross_check(false); }
  WithoutCrossCheck(const WithoutCrossCheck&) = delete;
  ~WithoutCrossCheck() { set_cross_check(true); }
};

/// The seeds of a random test: the usual few, or those that `variable` gives as "first count".
struct Seeds {
  explicit Seeds(unsigned usual_count, const char* variable = "KILN_TEST_SEEDS");

  unsigned end() const { return first + count; }

  unsigned first = 0, count;
  bool are_chosen = false;
};

/// Those that are loaded while `action` runs.
int count_kernels(const auto& action) {
  int count = 0;
  const OnLoad counter([&](const kiln::CompiledKernel&) { ++count; });
  action();
  return count;
}

}  // namespace testing
