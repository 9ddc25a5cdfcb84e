#pragma once

#include <map>
#include <utility>

#include <kiln/ast/builder/control.hpp>
#include <kiln/ast/builder/functions.hpp>
#include <kiln/ast/builder/trace.hpp>
#include <kiln/ast/checks/references.hpp>
#include <kiln/core/options.hpp>

namespace kiln::detail {

/// What a trace remembers of its device functions. Entry `k` is for function `k + 1`.
struct TracedFunctions {
  struct Entry {
    std::shared_ptr<const FunctionIdentity> identity;  ///< Held, so that its address stays its own.
    NodeIds results{};  ///< Parameters, if the function returns more than one part.
    bool is_finished = false;
  };

  static Entry& of(std::uint32_t function) {
    return Builder::current().state<TracedFunctions>().entries[function - 1];
  }

  std::vector<Entry> entries;
  std::map<std::pair<const void*, const void*>, std::uint32_t>
      numbers;  ///< By identity and signature.
};

inline void check_base_case(const Program& program, std::size_t index) {
  bool may_have_left = false;
  for (const Statement& statement : program.functions[index].body) {
    const Node* value = statement.value == no_node ? nullptr : &program[statement.value];
    if (!may_have_left && value != nullptr && value->is(Op::call) && value->callee() == index) {
      fail<TraceError>(
          statement.where,
          {"this device function calls itself with no way to stop. Put the call in an if_, or "
           "return_ before it. A call in an arm of select runs in any case"});
    }
    may_have_left |= may_return(statement);
  }
}

inline void finish_functions(Program& program) {
  for (std::size_t k = 1; k < program.functions.size(); ++k) {
    const Function& function = program.functions[k];
    check_base_case(program, k);
    for_each_statement(function.body, [&](const Statement& statement) {
      if (statement.kind == Statement::Kind::return_ && statement.value == no_node &&
          *function.result != types::nothing) {
        fail<TraceError>(statement.where,
                         {"this device function returns a value. Write return_(value)"});
      }
    });
  }
  mark_references(program);
}

KILN_API std::uint32_t find_function(const std::shared_ptr<const FunctionIdentity>& identity,
                                     const void* signature, Callback<void()> trace_body) {
  const Builder builder = Builder::current();
  const FunctionOptions& options = identity->options;
  TracedFunctions& known = builder.state<TracedFunctions>();
  std::uint32_t& function = known.numbers[{identity.get(), signature}];
  if (function != 0) {
    if (TracedFunctions::of(function).is_finished) return function;
    builder.program().functions[function].is_recursive = true;
    demand(options.inlining != Inlining::always, {},
           {"a recursive device function cannot always be inlined. Remove Inlining::always"});
    return function;
  }

  Builder::current(identity->where);
  if (options.stack_bytes < 1 || std::cmp_greater(options.stack_bytes, most_local_bytes)) {
    fail<TraceError>(identity->where, {"the option .stack_bytes is ", options.stack_bytes,
                                       ", but it takes 1 to ", most_local_bytes});
  }
  builder.on_finish<finish_functions>();
  builder.trace().enter_function({.name = options.name,
                                  .inlining = options.inlining,
                                  .stack_bytes = options.stack_bytes,
                                  .where = identity->where});
  function = builder.trace().function();
  known.entries.push_back({identity});

  ScopedArm body(builder);
  trace_body();
  body.close();

  TracedFunctions::of(function).is_finished = true;
  builder.trace().name_parameters(function, options.arg_names);
  return function;
}

KILN_API void set_result(const Type& type) {
  const Builder builder = Builder::current();
  builder.program().functions[builder.trace().function()].result = &type;
}

KILN_API void set_results(Callback<void()> declare) {
  const Builder builder = Builder::current();
  Program& program = builder.program();
  const std::size_t arguments = program.functions[builder.trace().function()].parameters.size();
  declare();
  const auto& parameters = program.functions[builder.trace().function()].parameters;
  for (std::size_t k = arguments; k < parameters.size(); ++k) {
    for (VariableId id = parameters[k].first; id < parameters[k].end(); ++id) {
      TracedFunctions::of(builder.trace().function()).results.push_back(make_name(program, id));
    }
  }
}

KILN_API void record_return(const NodeIds& values, SourceLocation where) {
  const Builder builder = Builder::current(where);
  demand(builder.trace().function() != 0, {},
         {"a kernel returns nothing. return_(value) belongs in a device_function: in a plain "
          "helper it would leave the whole kernel"});
  const Program& program = builder.program();
  const Type& single = *program.functions[builder.trace().function()].result;
  const NodeIds results = TracedFunctions::of(builder.trace().function()).results;
  bool matches = values.size() == (single == types::nothing ? results.size() : 1);
  for (std::size_t k = 0; matches && k < values.size(); ++k) {
    const Type& wanted = results.empty() ? single : program.type(results[k]);
    matches = program.type(values[k]) == wanted ||
              (wanted.is_scalar() && program.type(values[k]).is_scalar());
  }
  demand(matches, {},
         {"this return_ does not match what the device function's lambda returns. End the lambda "
          "with a C++ return of the same type"});
  for (std::size_t k = 0; k < results.size(); ++k) builder.assign(results[k], values[k]);
  builder.trace().record(
      {.kind = Statement::Kind::return_,
       .value = single == types::nothing ? no_node : builder.convert(values[0], single)});
}

KILN_API NodeIds record_call(std::uint32_t function, NodeIds arguments, SourceLocation where) {
  const Builder builder = Builder::current(where);
  NodeIds results = TracedFunctions::of(function).results;
  for (NodeId& result : results) {
    result = builder.declare(builder.type(result));
    arguments.push_back(result);
  }
  const Type& type = *builder.program().functions[function].result;
  const NodeId value = builder.perform(make_operation(
      builder.program(), Op::call, type, std::move(arguments), builder.where(), Callee{function}));
  if (value != no_node) results.push_back(value);
  return results;
}

}  // namespace kiln::detail
