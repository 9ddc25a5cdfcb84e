#pragma once

#include <string>
#include <utility>

#include <kiln/ast/builder/builder.hpp>
#include <kiln/ast/builder/trace.hpp>
#include <kiln/core/undo.hpp>

namespace kiln::detail {

KILN_API Builder Builder::current(SourceLocation where) {
  Trace* const trace = Trace::active();
  if (trace == nullptr) {
    fail<TraceError>(where, {"kernel values and statements exist only while a kernel is traced. "
                             "Move this into the lambda that is given to kernel()"});
  }
  trace->reach(where);
  return Builder(*trace);
}

KILN_API Program& Builder::program() const { return trace_->program; }
KILN_API SourceLocation Builder::where() const { return trace_->where(); }
KILN_API const Type& Builder::type(NodeId value) const { return program().type(value); }

KILN_API std::optional<std::int64_t> Builder::known_integer(NodeId value) const {
  return integer_value(program()[value]);
}

KILN_API NodeId Builder::constant(const Type& type, std::uint64_t bits) const {
  return make_constant(program(), type, bits);
}

KILN_API NodeId Builder::host_number(NodeId constant) const {
  program().nodes[constant].is_host_number = !trace_->records_literal_;
  return constant;
}

KILN_API NodeId Builder::host_pointer(const Type& type, std::uintptr_t address) const {
  if (address != 0) trace_->note_used_array();
  return convert(host_number(constant(types::u64, address)), type);
}

KILN_API NodeId Builder::literal(Callback<NodeId()> record) const {
  const bool outer = std::exchange(trace_->records_literal_, true);
  const Finally restore([&] { trace_->records_literal_ = outer; });
  return record();
}

KILN_API NodeId Builder::convert(NodeId value, const Type& type) const {
  return make_cast(program(), value, type);
}

KILN_API NodeId Builder::apply(Op op, const Type& type, NodeIds operands) const {
  if (op == Op::cast) return convert(operands[0], type);
  if (op == Op::implicit_cast) return convert_operand(program(), operands[0], type);
  return make_operation(program(), op, type, std::move(operands), where());
}

KILN_API NodeId Builder::apply(Op op, const Type& type, NodeIds operands, InlineCode code) const {
  const InlineCodeRef own{static_cast<std::uint32_t>(program().inline_code.size())};
  program().inline_code.push_back(std::move(code));
  return make_operation(program(), op, type, std::move(operands), where(), own);
}

KILN_API NodeId Builder::member(NodeId whole, std::uint32_t field) const {
  const Type& parts = type(whole);
  return make_operation(program(), Op::member,
                        parts.is_array() ? *parts.element : *parts.fields[field].type, {whole},
                        where(), FieldIndex{field});
}

KILN_API NodeId Builder::item(NodeId array, NodeId index) const {
  const Type& whole = type(array);
  return apply(Op::element, *whole.element,
               {array, index, constant(types::i64, whole.length()), integer(1)});
}

KILN_API NodeId Builder::assemble(const Type& type, NodeIds parts) const {
  // A host number may differ in the next trace, or in a bundle's general form.
  // But the zeros that end a long table are not worth their text.
  constexpr std::size_t longest_vector = 16;
  const bool keeps_numbers = trace_->numbers_may_vary || parts.size() <= longest_vector;
  const auto is_zero = [&](const Node& part) {
    return part.is(Op::constant) ? part.bits() == 0 && !(part.is_host_number && keeps_numbers)
                                 : part.is(Op::construct) && part.operands.empty();
  };
  std::size_t needed = parts.size();
  while (needed > 0 && is_zero(program()[parts[needed - 1]])) --needed;
  if (type.is_array() || needed == 0) parts.resize(needed);
  return apply(Op::construct, type, std::move(parts));
}

KILN_API NodeId Builder::declare(const Type& type, NodeId value) const {
  return trace_->declare({&type, Role::temporary}, value);
}

KILN_API void Builder::assign(NodeId target, NodeId value) const {
  trace_->record(
      {.kind = Statement::Kind::assign, .target = target, .value = convert(value, type(target))});
}

KILN_API NodeId Builder::perform(NodeId expression) const {
  if (type(expression) == types::nothing) {
    trace_->record({.kind = Statement::Kind::evaluate, .value = expression});
    return no_node;
  }
  const NodeId result = make_variable(program(), {&type(expression), Role::temporary});
  trace_->record({.kind = Statement::Kind::declare, .target = result, .value = expression});
  return result;
}

KILN_API void Builder::require(Op op, NodeId holds, void (*raise)(const std::string&),
                               std::string message, NodeId a, NodeId b) const {
  const NodeId site = make_site(program(), {where(), std::move(message), a != no_node, raise});
  if (a == no_node) a = b = integer(0);
  perform(apply(op, types::nothing, {holds, site, a, b}));
}

KILN_API NodeIds Builder::add_parameter(const Type& type, int rank, bool is_const) const {
  std::vector<Parameter>& parameters = program().functions[trace_->function()].parameters;
  Parameter parameter = make_parameter(program(), type, rank);
  parameter.argument = parameters.size();
  parameter.is_const = is_const;
  parameters.push_back(parameter);
  return make_names(program(), parameter);
}

KILN_API void Builder::add_hook(const Hook* hook) const { program().hooks.emplace_back(hook); }

KILN_API void Builder::keep(void* object, void (*destroy)(void*)) const {
  trace_->owned_.push_back({object, destroy});
}

KILN_API void*& Builder::state_slot(const void* identity) const {
  for (Trace::StateSlot& slot : trace_->states_) {
    if (slot.identity == identity) return slot.state;
  }
  return trace_->states_.emplace_back(Trace::StateSlot{identity, nullptr}).state;
}

KILN_API NodeId lower_operation(Op op, const Type& type, std::initializer_list<NodeId> operands,
                                SourceLocation where) {
  return Builder::current(where).apply(op, type, operands);
}

}  // namespace kiln::detail
