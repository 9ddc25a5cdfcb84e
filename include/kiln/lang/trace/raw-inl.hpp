#pragma once

#include <algorithm>
#include <functional>
#include <string_view>

#include <kiln/ast/tree.hpp>
#include <kiln/core/parse/ptx_reader.hpp>
#include <kiln/core/text.hpp>
#include <kiln/lang/trace/raw.hpp>

namespace kiln::detail {

/// A file that the compiler read would be no part of the cache's key. Code cannot make it read one
/// without a directive, and without one of these words.
inline void refuse_includes(std::string_view code) {
  const std::string spliced = replace_all(replace_all(std::string(code), "\r", ""), "\\\n", "");
  const std::string text = blank_comments(spliced);
  const auto has = [&](const char* part) { return text.find(part) != std::string::npos; };
  if (!(has("#") || has("%:")) || !(has("include") || has("embed ") || has("import "))) return;
  fail<TraceError>(Builder::current().where(),
                   {"inline code cannot include a file, since kiln would not see it change. Put "
                    "the file's text in the code, or link it with external_function"});
}

/// C++ text as the body of a function whose parameters are `operand0` and so on.
inline std::string raw_body(std::string_view code, std::size_t operands, bool has_result) {
  refuse_includes(code);
  std::string body;
  for (std::size_t at = 0; at < code.size(); ++at) {
    std::size_t index = 0;
    const char* digits = code.data() + at + 1;
    const char* end =
        code[at] == '$' ? std::from_chars(digits, code.data() + code.size(), index).ptr : digits;
    if (end == digits) {
      body += code[at];
      continue;
    }
    demand(
        index < operands, {},
        {"this code uses $", index, ", but it is given ", operands, " operands, counted from $0"});
    append(body, {"operand", index});
    at += static_cast<std::size_t>(end - digits);
  }
  const bool is_expression = has_result && code.find(';') == std::string_view::npos;
  return concat({is_expression ? "  return " : "  ", body, "\n  ;\n"});
}

/// The register class for a value, and the C++ type that stands for it in an `asm` statement.
inline std::pair<const char*, const char*> ptx_register(const Type& type) {
  if (type == types::f32) return {"f", "float"};
  if (type == types::f64) return {"d", "double"};
  if (type.size == 8) return {"l", "unsigned long long"};
  if (type.size == 4 || type.size == 1) return {"r", "unsigned"};
  if (type.size == 2) return {"h", "unsigned short"};
  fail<TraceError>(Builder::current().where(),
                   {"inline_ptx has no register for a value of ", type.size,
                    " bytes. Pass its parts, or use inline_cuda"});
}

/// Throws if a PTX instruction has an input as its destination. The write would vanish, or change
/// another value that has the same register.
inline void check_destinations(std::string_view code, std::size_t first_input) {
  constexpr std::string_view without_destination[] = {
      "bar.sync",     "bar.arrive",     "bar.cta.sync",     "bar.cta.arrive",     "bar.warp",
      "barrier.sync", "barrier.arrive", "barrier.cta.sync", "barrier.cta.arrive", "brx",
      "call",         "nanosleep",      "stackrestore",     "tcgen05.dealloc"};
  const std::string text = blank_comments(std::string(code));
  for (const PtxInstruction& instruction : read_instructions(text)) {
    const auto is_opcode = [&](auto name) { return instruction.opcode.starts_with(name); };
    if (std::ranges::any_of(without_destination, is_opcode)) continue;
    for (const std::string_view result :
         std::span(instruction.operands).first(instruction.results)) {
      std::size_t index = 0;
      const char* const digits = result.data() + 1;
      if (result[0] != '%' || std::from_chars(digits, &result.back() + 1, index).ptr == digits ||
          index < first_input)
        continue;
      fail<TraceError>(Builder::current().where(),
                       {"this PTX writes to %", index,
                        ", which is an input. Declare a register for scratch, or make it the "
                        "result: x = inline_ptx<T>(...), which is %0"});
    }
  }
}

inline std::string ptx_body(const RawCode& raw, const Type& result, const NodeIds& operands) {
  const auto convert = [](const Type& type, std::string_view to, Pieces value) {
    return concat(
        {type.is_arithmetic() ? "static_cast<" : "kiln_bit_cast<", to, ">(", concat(value), ")"});
  };
  check_destinations(raw.code, result == types::nothing ? 0 : 1);
  const Builder builder = Builder::current();
  std::string inputs;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const Type& type = builder.type(operands[k]);
    const auto [constraint, carrier] = ptx_register(type);
    append_item(inputs, {"\"", constraint, "\"(", convert(type, carrier, {"operand", k}), ")"});
  }
  const auto statement = [&](Pieces output) {
    return concat({raw.pure ? "  asm(" : "  asm volatile(", detail::quoted(raw.code), " : ",
                   concat(output), " : ", inputs, raw.pure ? ");\n" : " : \"memory\");\n"});
  };
  if (result == types::nothing) return statement({});
  const auto [constraint, carrier] = ptx_register(result);
  return concat({"  ", carrier, " result;\n", statement({"\"=", constraint, "\"(result)"}),
                 "  return ", convert(result, "Result", {"result"}), ";\n"});
}

KILN_API NodeId record_raw(RawLanguage language, const RawCode& raw, const Type& result,
                           std::initializer_list<RawOperand> given) {
  NodeIds operands;
  for (const RawOperand& operand : given) operands.push_back(operand.node);
  const Builder builder = Builder::current();
  const bool has_result = result != types::nothing;
  const bool is_ptx = language == RawLanguage::ptx;
  const std::string cuda =
      is_ptx ? ptx_body(raw, result, operands) : raw_body(raw.code, operands.size(), has_result);
  const std::string refusal =
      concat({builder.where(), ": this ", is_ptx ? "inline_ptx" : "inline_cuda",
              " needs a GPU. To run it on the CPU device, give it a .cpu body"});
  const std::string cpu = raw.cpu ? raw_body(*raw.cpu, operands.size(), has_result)
                                  : concat({"#error ", detail::quoted(refusal), "\n"});

  std::string types = "class Result";
  std::string parameters, arguments;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const RawOperand::Passing passing = given.begin()[k].passing;
    const bool refers = passing == RawOperand::Passing::reference;
    append_item(types, {"class T", k});
    append_item(parameters, {passing == RawOperand::Passing::constant ? "const T" : "T", k,
                             refers ? "&" : "", " operand", k});
    append_item(arguments, {refers ? "*${" : "${", k, "}"});
  }
  // The same text is the same function, however often it is traced.
  const std::size_t number =
      std::hash<std::string>{}(concat({parameters, cuda, raw.cpu.value_or("")}));
  const std::string name = concat({"kiln_raw_", number});
  const std::string head = concat({"template <", types, "> __device__ __forceinline__ Result ",
                                   name, "(", parameters, ") {\n"});

  Effects effects = raw.pure && has_result ? effect::none : effect::atomic | effect::acquires;
  // Code that gets no address is often a warp's instruction, which a failed lane must not skip.
  for (const NodeId operand : operands) {
    const Type& type = builder.type(operand);
    if (effects != 0 && type.size >= sizeof(void*) && !type.is_float()) effects |= effect::escapes;
  }
  const NodeId call = builder.apply(Op::raw, result, std::move(operands),
                                    {concat({name, "<$T>(", arguments, ")"}), name,
                                     concat({head, cuda, "}\n"}), concat({head, cpu, "}\n"})});
  builder.program().nodes[call].effects = effects;
  return effects == 0 ? call : builder.perform(call);
}

}  // namespace kiln::detail
