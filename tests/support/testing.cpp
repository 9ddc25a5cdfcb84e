#include <cstdlib>

#include <kiln/core/settings.hpp>

#include "support/testing.hpp"

namespace testing {
namespace {

using kiln::detail::SourceLocation;

// Being named here links the cross-check into every test.
[[maybe_unused]] const bool is_cross_check_set = (set_cross_check(true), true);

bool is_gpu() {
  kiln::set_warning_handler([](std::string_view /*no_gpu*/) {});
  const bool result = kiln::Device::current().is_gpu();
  kiln::set_warning_handler({});
  return result;
}

void set_variable(const std::string& name, const std::optional<std::string>& value) {
  value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
}

}  // namespace

doctest::skip needs_gpu() { return {!is_gpu()}; }
doctest::skip needs_cpu() { return {is_gpu()}; }

doctest::skip needs_gpu_plans() { return {!is_gpu() && !kiln::detail::settings::simulates_gpu()}; }

void check_contains(const std::string& text, Parts parts, SourceLocation where) {
  for (const std::string_view part : parts) {
    INFO(std::string(where.file), ":", where.line, ": wanted \"", std::string(part), "\" in:\n",
         text);
    CHECK(contains(text, part));
  }
}

std::string here(int lines_below, SourceLocation where) {
  const std::string path = where.file;
  return path.substr(path.rfind('/') + 1) + ":" + std::to_string(where.line + lines_below);
}

ScopedVariable::ScopedVariable(std::string name, const std::optional<std::string>& value)
    : name_(std::move(name)) {
  if (const char* old = std::getenv(name_.c_str())) old_ = old;
  set_variable(name_, value);
}

ScopedVariable::~ScopedVariable() { set_variable(name_, old_); }

CaughtWarnings::CaughtWarnings() {
  is_gpu();  // Its warning belongs to no test.
  kiln::set_warning_handler([this](std::string_view warning) { all.emplace_back(warning); });
}

CaughtWarnings::~CaughtWarnings() { kiln::set_warning_handler({}); }

OnLoad::OnLoad(std::function<void(const kiln::CompiledKernel&)> see)
    : see_(std::move(see)),
      earlier_(std::exchange(kiln::detail::process_wide<kiln::detail::ProcessHook>().hook, this)) {}
OnLoad::~OnLoad() { kiln::detail::process_wide<kiln::detail::ProcessHook>().hook = earlier_; }

Seeds::Seeds(unsigned usual_count, const char* variable) : count(usual_count) {
  const char* const chosen = std::getenv(variable);
  are_chosen = chosen != nullptr;
  if (are_chosen) REQUIRE(std::sscanf(chosen, "%u %u", &first, &count) == 2);
}

}  // namespace testing
