#pragma once

#include <algorithm>
#include <atomic>
#include <utility>

#include <kiln/ast/analysis/addresses.hpp>
#include <kiln/ast/builder/builder.hpp>
#include <kiln/ast/builder/limits-inl.hpp>
#include <kiln/ast/checks/lifetimes.hpp>
#include <kiln/ast/checks/sink_into_arms.hpp>
#include <kiln/ast/walk.hpp>
#include <kiln/core/source_location.hpp>

namespace kiln::detail {

struct TraceSerials {
  std::atomic<std::uint32_t> last{0};
};

KILN_API Trace::Trace(std::string name, SourceLocation where)
    : where_(where), serial_(++process_wide<TraceSerials>().last) {
  program_.functions.push_back({.name = std::move(name), .where = where});
  open_scope({});
  innermost() = this;
}

KILN_API Trace::~Trace() {
  innermost() = outer_;
  for (const Owned& owned : owned_) owned.destroy(owned.object);
}

KILN_API Trace& Trace::current(SourceLocation where) {
  Trace* trace = active();
  if (trace == nullptr) {
    fail<TraceError>(where, {"kernel values and statements exist only while a kernel is traced. "
                             "Move this into the lambda that is given to kernel()"});
  }
  if (where.file != nullptr &&
      (where.file == trace->last_user_file_ || is_users_file(where.file))) {
    trace->last_user_file_ = where.file;
    trace->where_ = where;
  }
  return *trace;
}

KILN_API Program Trace::finish() {
  if (!deferred_error_.empty()) fail<TraceError>({deferred_error_});
  limits_.check_arguments(program_);
  for (std::size_t k = 0; k < function_scopes_.size(); ++k)
    program_.functions[k].body = collect(function_scopes_[k], 0);
  for (const auto check : finish_checks_) check(program_);
  check_lifetimes(program_);
  sink_into_arms(program_);
  program_.uses_other_arrays = has_used_arrays();
  for (const Node& node : program_.nodes)
    program_.uses_other_arrays |= constant_address(program_, node).value_or(0) != 0;
  return std::move(program_);
}

KILN_API void Trace::on_finish(void (*check)(Program&)) {
  for (const auto known : finish_checks_) {
    if (known == check) return;
  }
  finish_checks_.push_back(check);
}

KILN_API Block Trace::collect(std::uint32_t scope, std::uint32_t depth) {
  Block block;
  if (scope == none) return block;
  for (Mark at = scopes_[scope].first; at != none; at = entries_[at].next) {
    Entry& entry = entries_[at];
    if (entry.is_mark) continue;
    // `&&` and `else_if_` move blocks deeper after they have been traced.
    limits_.check_block(depth, entry.statement.where);
    entry.statement.body = collect(entry.arms[0], depth + 1);
    entry.statement.otherwise = collect(entry.arms[1], depth + 1);
    block.push_back(std::move(entry.statement));
  }
  return block;
}

KILN_API NodeId Trace::constant(const Type& type, std::uint64_t bits) {
  return make_constant(program_, type, bits);
}

KILN_API NodeId Trace::integer(std::int64_t value) {
  return make_integer(program_, types::i64, value);
}

KILN_API NodeId Trace::convert(NodeId value, const Type& type) {
  return make_cast(program_, value, type);
}

KILN_API NodeId Trace::apply(const Operation& operation, const Type& type, NodeIds operands,
                             std::uint64_t payload) {
  if (operation.code == Code::cast) {
    const bool is_implicit = operation.conversion == Conversion::to_result;
    return is_implicit ? convert_operand(program_, operands[0], type) : convert(operands[0], type);
  }
  const NodeId id = make_operation(program_, operation, type, std::move(operands), where_);
  program_.nodes[id].payload = payload;
  return id;
}

KILN_API NodeId Trace::variable(Variable variable) {
  return make_variable(program_, std::move(variable));
}

KILN_API NodeId Trace::site(std::string message, bool shows_values,
                            void (*raise)(const std::string&)) {
  return make_site(program_, {where_, std::move(message), shows_values, raise});
}

KILN_API Trace::Mark Trace::insert_after(Mark anchor, Entry entry) {
  const auto mark = static_cast<Mark>(entries_.size());
  entry.block = entries_[anchor].block;
  entry.next = std::exchange(entries_[anchor].next, mark);
  if (entry.next == none) scopes_[entry.block].last = mark;
  entries_.push_back(std::move(entry));
  return mark;
}

KILN_API Trace::Mark Trace::record(Statement statement) {
  limits_.count_statement(program_, where_);
  ++epoch_;
  if (statement.where.file == nullptr) statement.where = where_;
  return insert_after(scopes_[scope_].last, {std::move(statement), false});
}

KILN_API void Trace::assign(NodeId target, NodeId value) {
  record({.kind = Statement::Kind::assign,
          .target = target,
          .value = convert(value, program_.type(target))});
}

KILN_API NodeId Trace::perform(NodeId expression) {
  const Node& node = program_[expression];
  if (*node.type == types::nothing) {
    record({.kind = Statement::Kind::evaluate, .value = expression});
    return no_node;
  }
  const NodeId result = variable({node.type, Variable::Role::temporary});
  record({.kind = Statement::Kind::declare, .target = result, .value = expression});
  return result;
}

KILN_API NodeId Trace::declare(Point point, Variable variable, NodeId value, SourceLocation where) {
  const NodeId target = make_variable(program_, std::move(variable));
  insert_after(
      point.anchor,
      {{.kind = Statement::Kind::declare, .target = target, .value = value, .where = where},
       false});
  return target;
}

KILN_API NodeIds Trace::add_parameter(const Type& type, int rank) {
  std::vector<Parameter>& parameters = program_.functions[function()].parameters;
  const Parameter parameter{static_cast<VariableId>(program_.variables.size()), rank,
                            parameters.size()};
  parameters.push_back(parameter);
  NodeIds parts;
  for (VariableId id = parameter.first; id < parameter.end(); ++id) {
    const bool is_first = id == parameter.first;
    parts.push_back(variable({.type = is_first ? &type : &types::i64,
                              .role = Variable::Role::parameter,
                              .is_extent = !is_first && id < parameter.stride(0)}));
  }
  return parts;
}

KILN_API void Trace::name_parameters(std::uint32_t function,
                                     const std::vector<std::string>& names) {
  const Function& named = program_.functions[function];
  if (names.size() > named.parameters.size()) {
    fail<TraceError>(named.where, {".arg_names has ", names.size(), " names, but there are ",
                                   named.parameters.size(), " parameters"});
  }
  for (std::size_t k = 0; k < names.size(); ++k)
    program_.variables[named.parameters[k].first].name = names[k];
}

KILN_API void Trace::open_scope(Scope scope) {
  scope.first = scope.last = static_cast<Mark>(entries_.size());
  scope.outer = std::exchange(scope_, static_cast<std::uint32_t>(scopes_.size()));
  scopes_.push_back(scope);
  entries_.push_back({.block = scope_});
  ++epoch_;
}

KILN_API void Trace::enter(Mark statement, Arm arm) {
  const std::uint32_t depth = scopes_[entries_[statement].block].depth + 1;
  limits_.check_block(depth, where_);
  const bool is_loop = entries_[statement].statement.kind != Statement::Kind::branch;
  open_scope({.function = function(),
              .depth = depth,
              .callers = scopes_[scope_].callers,
              .is_in_loop = is_loop || is_in_loop()});
  entries_[statement].arms[static_cast<int>(arm)] = scope_;
}

KILN_API void Trace::enter_function(Function function) {
  const std::uint32_t callers = scopes_[scope_].callers + 1;
  limits_.check_function(callers, where_);
  open_scope(
      {.function = static_cast<std::uint32_t>(program_.functions.size()), .callers = callers});
  function_scopes_.push_back(scope_);
  program_.functions.push_back(std::move(function));
}

KILN_API void Trace::leave() {
  scopes_[scope_].is_open = false;
  scope_ = scopes_[scope_].outer;
  ++epoch_;
}

// A mark is two entries. The first stays behind, and the second moves with what is anchored to it.
KILN_API Trace::Mark Trace::mark() {
  const Mark stays = insert_after(scopes_[scope_].last, {});
  insert_after(stays, {});
  return stays;
}

KILN_API bool Trace::has_statements_after(Mark mark) const {
  while (mark != none && entries_[mark].is_mark) mark = entries_[mark].next;
  return mark != none;
}

KILN_API bool Trace::has_effects_after(Mark mark) const {
  Table is_declared(program_.variables.size());
  for (Table pending{entries_[mark].next}; !pending.empty();) {
    const Mark at = pending.back();
    pending.pop_back();
    if (at == none) continue;
    const Entry& entry = entries_[at];
    pending.push_back(entry.next);
    for (const std::uint32_t arm : entry.arms) {
      if (arm != none) pending.push_back(scopes_[arm].first);
    }
    const Statement& statement = entry.statement;
    if (entry.is_mark) continue;
    if (statement.kind >= Statement::Kind::break_loop) return true;
    if (statement.value != no_node &&
        (program_[statement.value].operation->effects & effect::stays) != 0)
      return true;
    if (statement.target == no_node) continue;
    const Node& whole = whole_of(program_, statement.target);
    if (!whole.is(Code::variable)) return true;
    if (statement.kind != Statement::Kind::assign) is_declared[whole.variable()] = 1;
    if (is_declared[whole.variable()] == 0) return true;
  }
  return false;
}

KILN_API Trace::Mark Trace::record_at(Mark mark, Statement statement) {
  limits_.count_statement(program_, where_);
  ++epoch_;
  statement.where = where_;
  entries_[mark].statement = std::move(statement);
  entries_[mark].is_mark = false;
  return mark;
}

KILN_API void Trace::enter_with(Mark statement, Arm arm, Mark mark) {
  if (entries_[mark].block != scope_) {
    fail<TraceError>(where_, {"this continues an if_ from another block. Write else_ or else_if_ "
                              "straight after the if_"});
  }
  enter(statement, arm);
  Scope& inner = scopes_[scope_];
  const Mark moved = std::exchange(entries_[mark].next, none);
  entries_[inner.first].next = moved;
  inner.last = std::exchange(scopes_[inner.outer].last, mark);
  for (Mark at = moved; at != none; at = entries_[at].next) entries_[at].block = scope_;
}

KILN_API bool Trace::is_in_loop() const { return scopes_[scope_].is_in_loop; }

KILN_API Point Trace::now() const { return {serial_, scopes_[scope_].last, epoch_}; }

KILN_API Point Trace::note_made() {
  limits_.count_value(program_, where_);
  return now();
}

KILN_API void Trace::check_visible(Point point, SourceLocation origin) const {
  if (!made(point)) {
    fail<TraceError>(where_, {"this uses a value from another kernel, made at ", origin,
                              ". Pass it as an argument instead"});
  }
  const Scope& home = scopes_[entries_[point.anchor].block];
  if (home.function != function()) {
    fail<TraceError>(
        where_, {"a device function shares only its arguments and its result with its caller, but "
                 "this uses a value that was made at ",
                 origin, ". Pass it as an argument"});
  }
  if (!home.is_open) {
    fail<TraceError>(where_,
                     {"this uses a value outside the branch or loop that made it, at ", origin,
                      ". Declare a Var before that block and assign to it inside. A container must "
                      "have all its values before the block too"});
  }
}

KILN_API bool Trace::is_outside_block(Point point) const {
  const std::uint32_t home = entries_[point.anchor].block;
  return home != scope_ && scopes_[home].is_open;
}

KILN_API void Trace::release(VariableId variable) {
  Variable& each = program_.variables[variable];
  if (each.released != no_node) return;
  each.released = static_cast<NodeId>(program_.nodes.size());
  each.released_at = where_;
}

KILN_API void Trace::defer_error(SourceLocation where, Pieces message) {
  if (deferred_error_.empty()) deferred_error_ = concat({where, ": ", concat(message)});
}

KILN_API void Trace::keep(void* object, void (*destroy)(void*)) {
  owned_.push_back({object, destroy});
}

KILN_API void*& Trace::state_slot(const void* identity) {
  for (StateSlot& slot : states_) {
    if (slot.identity == identity) return slot.state;
  }
  return states_.emplace_back(StateSlot{identity, nullptr}).state;
}

KILN_API ScopedArm::ScopedArm(Trace& trace, Trace::Mark statement, Trace::Arm arm)
    : trace_(&trace), where_(trace.where()) {
  trace.enter(statement, arm);
}

KILN_API ScopedArm::ScopedArm(Trace& trace, Trace::Mark statement, Trace::Arm arm, Trace::Mark mark)
    : trace_(&trace), where_(trace.where()) {
  trace.enter_with(statement, arm, mark);
}

KILN_API ScopedArm::~ScopedArm() {
  if (!is_open()) return;
  trace_->defer_error(where_,
                      {"a C++ break, return, goto or exception left this device block. Those "
                       "act once, while tracing: use break_(), return_() or throw_<E>()"});
  close();
}

KILN_API void ScopedArm::close() { std::exchange(trace_, nullptr)->leave(); }

}  // namespace kiln::detail
