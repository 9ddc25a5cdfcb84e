// The state of one run of a kernel's lambda.
#pragma once

#include <atomic>
#include <string>
#include <utility>
#include <vector>

#include <kiln/ast/builder/statement_list.hpp>
#include <kiln/core/process_wide.hpp>
#include <kiln/core/source_location.hpp>
#include <kiln/core/trace_context.hpp>

namespace kiln::detail {

class CapturedValues;
class BlockProbe;

/// It is this thread's current trace for as long as it lives.
class Trace final : public TraceContext {
 public:
  Trace(Program& recorded, SourceLocation where)
      : program(recorded), where_(where), serial_(++process_wide<Serials>().last) {
    innermost() = this;
  }
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  ~Trace() {
    innermost() = outer_;
    for (const Owned& owned : owned_) owned.destroy(owned.object);
  }

  /// The current trace, or null.
  static Trace* active() { return static_cast<Trace*>(innermost()); }

  void reach(SourceLocation where) override {
    if (where.file == nullptr || (where.file != last_user_file_ && !is_users_file(where.file)))
      return;
    last_user_file_ = where.file;
    where_ = where;
  }

  SourceLocation where() const { return where_; }
  Position position() const override {
    return {where_, statements.scope_id(), statements.scope().depth > 0};
  }

  Mark record(Statement statement) {
    limits.count_statement(program, where_);
    if (statement.where.file == nullptr) statement.where = where_;
    return statements.append(std::move(statement));
  }

  /// Returns the new variable. `value` may be `no_node`.
  NodeId declare(InsertionPoint point, Variable variable, NodeId value, SourceLocation where) {
    const NodeId target = make_variable(program, std::move(variable));
    statements.insert(
        point.anchor,
        {.kind = Statement::Kind::declare, .target = target, .value = value, .where = where});
    return target;
  }

  NodeId declare(Variable variable, NodeId value = no_node) {
    return declare(now(), std::move(variable), value, where_);
  }

  /// Notes that the user's code has moved from a variable, or has no name for it any more.
  void release(VariableId id) {
    Variable& variable = program.variables[id];
    if (variable.released != no_node) return;
    variable.released = static_cast<NodeId>(program.nodes.size());
    variable.released_at = where_;
  }

  /// The number of the function that is being traced. The kernel is 0.
  std::uint32_t function() const { return statements.scope().function; }

  /// Starts a function, whose body cannot see the values of the one that calls it.
  void enter_function(Function function) {
    const std::uint32_t callers = statements.scope().callers + 1;
    limits.check_function(callers, where_);
    statements.open(
        {.function = static_cast<std::uint32_t>(program.functions.size()), .callers = callers});
    function_scopes_.push_back(statements.scope_id());
    program.functions.push_back(std::move(function));
  }

  void name_parameters(std::uint32_t function, const std::vector<std::string>& names) {
    const Function& named = program.functions[function];
    if (names.size() > named.parameters.size()) {
      fail<TraceError>(named.where, {".arg_names has ", names.size(), " names, but there are ",
                                     named.parameters.size(), " parameters"});
    }
    for (std::size_t k = 0; k < names.size(); ++k)
      program.variables[named.parameters[k].first].name = names[k];
  }

  InsertionPoint now() const override {
    return {serial_, statements.scope().last, statements.epoch()};
  }
  /// Whether an expression from `point` would have the same value here.
  bool is_fresh(InsertionPoint point) const { return point.epoch == statements.epoch(); }
  bool made(InsertionPoint point) const override { return point.trace == serial_; }

  /// Whether the point lies outside the branch or the loop that is being traced.
  bool is_outside_region(InsertionPoint point) const {
    const StatementList::Scope& home = statements.scope_of(point.anchor);
    return &home != &statements.scope() && home.is_open;
  }

  bool is_visible(InsertionPoint point) const {
    if (!made(point)) return false;
    const StatementList::Scope& home = statements.scope_of(point.anchor);
    return home.function == function() && home.is_open;
  }

  /// Throws unless a value that was made at `point`, in the user's line `origin`, can be used here.
  void check_visible(InsertionPoint point, SourceLocation origin) const {
    if (!made(point)) {
      fail<TraceError>(where_, {"this uses a value from another kernel, made at ", origin,
                                ". Pass it as an argument instead"});
    }
    const StatementList::Scope& home = statements.scope_of(point.anchor);
    if (home.function != function()) {
      fail<TraceError>(
          where_,
          {"a device function shares only its arguments and its result with its caller, but "
           "this uses a value that was made at ",
           origin, ". Pass it as an argument"});
    }
    if (!home.is_open) {
      fail<TraceError>(where_,
                       {"this uses a value outside the branch or loop that made it, at ", origin,
                        ". Declare a Var before that block, or a Tile for a tile, and assign to it "
                        "inside. A container must have all its values before the block too"});
    }
  }

  /// For destructors, which cannot throw: `finish` throws it.
  void defer_error(SourceLocation where, Pieces message) {
    if (deferred_error_.empty()) deferred_error_ = concat({where, ": ", concat(message)});
  }

  /// Throws the first deferred error, or gives each function its parameters and its body.
  void finish() {
    if (!deferred_error_.empty()) fail<TraceError>({deferred_error_});
    for (const Parameter& parameter : captures) program.kernel().parameters.push_back(parameter);
    limits.check_arguments(program);
    for (std::size_t k = 0; k < function_scopes_.size(); ++k)
      program.functions[k].body = statements.collect(function_scopes_[k]);
  }

  Program& program;
  TraceLimits limits;
  StatementList statements{limits};
  std::vector<Parameter> captures;            ///< They come after the kernel's other parameters.
  CapturedValues* captured_values = nullptr;  ///< Null if no launch will pass them.
  BlockProbe* probe = nullptr;                ///< Null unless the lint makes this trace.
  bool numbers_may_vary = false;              ///< Whether the lambda runs again for each launch.

 private:
  friend Builder;

  struct Serials {
    std::atomic<std::uint32_t> last{0};
  };

  struct Owned {
    void* object;
    void (*destroy)(void*);
  };

  struct StateSlot {
    const void* identity;
    void* state;
  };

  std::vector<Owned> owned_;
  std::vector<StateSlot> states_;
  Table function_scopes_{0};
  std::string deferred_error_;
  SourceLocation where_;
  const char* last_user_file_ = nullptr;
  std::uint32_t serial_;
  bool records_literal_ = false;
};

}  // namespace kiln::detail
