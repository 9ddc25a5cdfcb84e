// KILN_LINT: traces a lambda again, to find host variables that it uses as if they were `Var`s.
#pragma once

#include <exception>
#include <optional>

#include <kiln/ast/lint/digest.hpp>
#include <kiln/ast/trace_program.hpp>
#include <kiln/core/undo.hpp>
#include <kiln/core/warning.hpp>
#include <kiln/launch/arguments/captured_values.hpp>

namespace kiln::detail {

/// While one lives, each lambda that this thread traces adds its digest, and is not probed.
class TraceWatch : Immovable {
 public:
  TraceWatch() { current() = this; }
  ~TraceWatch() { current() = outer_; }

  static TraceWatch*& current() {
    thread_local TraceWatch* watch = nullptr;
    return watch;
  }

  std::optional<std::size_t> digest;  ///< Unset unless code of the user's has run.

 private:
  TraceWatch* outer_ = current();
};

class Lint {
 public:
  /// `record` runs the lambda in the current trace.
  Lint(SourceLocation where, Callback<void(CapturedValues&)> record)
      : where_(where), record_(record) {}

  [[gnu::cold]] void run() const {
    TraceWatch* const watch = TraceWatch::current();
    TraceWatch inner;  // Kernels that the lambda makes were probed when it first ran.
    BlockProbe survey;
    const Outcome plain = trace(survey);
    if (watch != nullptr) {
      if (plain.is_users) watch->digest = hash_parts(watch->digest.value_or(0), plain.digest);
      return;
    }
    // Inner blocks come first, so that a change is blamed on the innermost that holds it.
    Table is_explained(survey.seen.size());
    bool has_warned = false;
    for (std::size_t k = survey.seen.size(); k-- > 0;) {
      const auto& [block, enclosing] = survey.seen[k];
      if (is_explained[k] != 0 || !changes_host_state(block)) continue;
      for (const std::uint32_t outer : enclosing) is_explained[outer] = 1;
      warn_of(block.where, block.kind == ProbedBlock::Kind::loop ? "this loop" : "this branch",
              block.kind == ProbedBlock::Kind::loop ? "in each trip"
                                                    : "only in the threads that take it");
      has_warned = true;
    }
    BlockProbe control;
    if (!has_warned && plain.has_iterations && trace(control).digest != plain.digest)
      warn_of(where_, "the lambda of this call", "for each element");
  }

 private:
  struct Outcome {
    std::size_t digest = 0;  ///< 0 if it threw.
    bool runs_agree = true, has_iterations = false, is_users = false;
  };

  Outcome trace(BlockProbe& probe) const try {
    Outcome outcome;
    CapturedValues captures;
    const Program program = record_program({}, where_, [&] {
      Trace& current = Builder::current().trace();
      current.probe = &probe;
      record_(captures);
      outcome.has_iterations = current.has_iterations;
      outcome.is_users = current.has_iterations || current.runs_users_kernel;
    });
    Digester digester(program, captures.identities());
    outcome.digest = digester.of_kernel();
    outcome.runs_agree = digester.runs_agree();
    return outcome;
  } catch (const std::exception&) {
    return {.runs_agree = false};
  }

  bool changes_host_state(const ProbedBlock& block) const {
    const auto with_runs = [&](int runs) {
      BlockProbe probe(block, runs);
      return trace(probe);
    };
    // Two runs that skip it are the control: a lambda may differ each time for reasons of its own.
    const std::size_t skipped = with_runs(0).digest;
    if (with_runs(0).digest == skipped && with_runs(1).digest != skipped) return true;
    return block.kind == ProbedBlock::Kind::loop && !with_runs(2).runs_agree;
  }

  static void warn_of(SourceLocation where, const char* block, const char* expected) {
    warn(where, {block,
                 " changes a host variable that the kernel depends on. That happens once, while "
                 "tracing, and not ",
                 expected, ". Make it a Var, or a Span if it is an array"});
  }

  SourceLocation where_;
  Callback<void(CapturedValues&)> record_;
};

}  // namespace kiln::detail
