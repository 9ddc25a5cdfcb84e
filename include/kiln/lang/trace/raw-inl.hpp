#pragma once

#include <algorithm>
#include <cctype>
#include <charconv>
#include <functional>
#include <string_view>

#include <kiln/ast/walk.hpp>
#include <kiln/core/parse/ptx_reader.hpp>
#include <kiln/core/text.hpp>
#include <kiln/lang/trace/raw.hpp>

namespace kiln::detail {

/// Whether C++ text has a directive that reads a file, outside its comments and strings.
inline bool includes_file(std::string_view code) {
  std::string text = replace_all(code, "%:", "#");
  // Lines are spliced, and quotes that neither start nor end a string are dropped.
  for (const char* part : {"\r", "\\\n", R"(\\)", R"(\")", R"('"')"})
    text = replace_all(text, part, "");
  text = blank_comments(std::move(text));
  for (std::size_t at = 0; (at = text.find('#', at)) != std::string::npos;) {
    const std::size_t start = std::min(text.find_first_not_of(" \t\v\f", at + 1), text.size());
    at = start;
    while (at < text.size() &&
           (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_'))
      ++at;
    const std::string name = text.substr(start, at - start);
    if (name == "include" || name == "include_next" || name == "embed" || name == "import")
      return true;
  }
  return false;
}

/// An included file's text would be no part of the cache's key.
inline void refuse_includes(std::string_view code) {
  if (!includes_file(code)) return;
  fail<TraceError>(Builder::current().where(),
                   {"inline code cannot include a file, since kiln would not see it change. Put "
                    "the file's text in the code, or link it with external_function"});
}

/// Replaces each `sign` that has a number after it. `%%` is PTX's own percent sign.
inline std::string replace_numbered(std::string_view code, char sign,
                                    Callback<std::string(std::size_t)> name_of) {
  std::string text;
  for (std::size_t at = 0; at < code.size(); ++at) {
    std::size_t index = 0;
    const char* const digits = code.data() + at + 1;
    const char* const end =
        code[at] == sign ? std::from_chars(digits, code.data() + code.size(), index).ptr : digits;
    if (end == digits) {
      text += code[at];
      if (code.substr(at).starts_with("%%")) text += code[++at];
      continue;
    }
    text += name_of(index);
    at += static_cast<std::size_t>(end - digits);
  }
  return text;
}

/// C++ text as the body of a function whose parameters are `operand0` and so on.
inline std::string raw_body(std::string_view code, std::size_t operands, bool has_result) {
  refuse_includes(code);
  const std::string body = replace_numbered(code, '$', [&](std::size_t index) {
    demand(
        index < operands, {},
        {"this code uses $", index, ", but it is given ", operands, " operands, counted from $0"});
    return concat({"operand", index});
  });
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
inline void check_destinations(std::string_view code, Callback<bool(std::size_t)> is_input) {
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
          !is_input(index))
        continue;
      fail<TraceError>(Builder::current().where(),
                       {"this PTX writes to %", index,
                        ", which is an input. Pass it as inout(x), declare a register for scratch, "
                        "or make it the result: x = inline_ptx<T>(...), which is %0"});
    }
  }
}

/// A result or an operand of PTX, under its name in the function around it.
struct PtxValue {
  std::string name, type_name;
  const Type* type;
  RawOperand operand;
};

inline std::string ptx_body(const RawCode& raw, const std::vector<PtxValue>& values) {
  using Passing = RawOperand::Passing;
  check_destinations(raw.code, [&](std::size_t k) {
    return k < values.size() && !values[k].operand.is_written();
  });
  // An `asm` statement numbers all that it writes before all that it only reads.
  std::size_t next_output = 0;
  auto next_input = std::ranges::count_if(values, &RawOperand::is_written, &PtxValue::operand);
  std::vector<std::string> names;
  std::string before, outputs, inputs, after;
  for (const auto& [name, type_name, type, operand] : values) {
    if (operand.passing == Passing::immediate) {
      names.push_back(concat({*Builder::current().known_integer(operand.node)}));
      continue;
    }
    const auto [constraint, carrier] = ptx_register(*type);
    const char* const convert = type->is_arithmetic() ? "static_cast<" : "kiln_bit_cast<";
    const std::string carried = concat({convert, carrier, ">(", name, ")"});
    if (!operand.is_written()) {
      names.push_back(concat({"%", next_input++}));
      append_item(inputs, {"\"", constraint, "\"(", carried, ")"});
      continue;
    }
    const bool is_read = operand.passing == Passing::reference;
    names.push_back(concat({"%", next_output++}));
    append(before, {"  ", carrier, " new_", name, is_read ? " = " + carried : "", ";\n"});
    // Without this empty `asm`, an input that has the same value would share the register.
    if (is_read)
      append(before,
             {"  asm(\"\" : \"+", constraint, "\"(new_", name, ") : \"n\"(", next_output, "));\n"});
    append_item(outputs, {is_read ? "\"+" : "\"=", constraint, "\"(new_", name, ")"});
    append(after, {"  ", name, " = ", convert, type_name, ">(new_", name, ");\n"});
  }
  const std::string code = replace_numbered(raw.code, '%', [&](std::size_t index) {
    demand(index < names.size(), {},
           {"this PTX uses %", index, ", but it has ", names.size(),
            " results and operands, counted from %0"});
    return names[index];
  });
  return concat({before, raw.pure ? "  asm(" : "  asm volatile(", detail::quoted(code), " : ",
                 outputs, " : ", inputs, raw.pure ? ");\n" : " : \"memory\");\n", after});
}

/// Wraps C++ that returns several values in braces, so that it assigns them to `result0` and so on.
inline std::string spread_results(std::string_view body, std::size_t count) {
  std::string fields, assignments;
  for (std::size_t k = 0; k < count; ++k) {
    append(fields, {" T", k, " part", k, ";"});
    append(assignments, {"  result", k, " = all.part", k, ";\n"});
  }
  return concat({"  struct Parts {", fields, " };\n  const Parts all = [&]() -> Parts {\n", body,
                 "  }();\n", assignments});
}

KILN_API NodeId record_raw(RawLanguage language, const RawCode& raw, const Type& result,
                           std::initializer_list<RawOperand> given) {
  using Passing = RawOperand::Passing;
  const Builder builder = Builder::current();
  const bool has_result = result != types::nothing;
  const auto parts =
      static_cast<std::size_t>(std::ranges::count(given, Passing::result, &RawOperand::passing));
  std::vector<PtxValue> values;
  if (has_result) values.push_back({"result", "Result", &result, {no_node, Passing::result}});
  NodeIds operands;
  std::string template_parameters = "class Result";
  std::string parameters, arguments;
  for (const RawOperand& operand : given) {
    const std::size_t k = operands.size();
    operands.push_back(operand.node);
    const bool is_reference = operand.is_written();
    const Type& passed = builder.type(operand.node);
    values.push_back({k < parts ? concat({"result", k}) : concat({"operand", k - parts}),
                      concat({"T", k}), is_reference ? passed.element : &passed, operand});
    append_item(template_parameters, {"class T", k});
    append_item(parameters, {operand.passing == Passing::constant ? "const T" : "T", k,
                             is_reference ? "& " : " ", values.back().name});
    append_item(arguments, {is_reference ? "*${" : "${", k, "}"});
  }

  const auto cpp_body = [&](std::string_view code) {
    const std::string body = raw_body(code, operands.size() - parts, has_result || parts > 0);
    return parts > 0 ? spread_results(body, parts) : body;
  };
  const bool is_ptx = language == RawLanguage::ptx;
  const std::string cuda =
      !is_ptx      ? cpp_body(raw.code)
      : has_result ? concat({"  Result result;\n", ptx_body(raw, values), "  return result;\n"})
                   : ptx_body(raw, values);
  const std::string refusal =
      concat({builder.where(), ": this ", is_ptx ? "inline_ptx" : "inline_cuda",
              " needs a GPU. To run it on the CPU device, give it a .cpu body"});
  const std::string cpu =
      raw.cpu ? cpp_body(*raw.cpu) : concat({"#error ", detail::quoted(refusal), "\n"});

  // The same text is the same function, however often it is traced.
  const std::size_t number =
      std::hash<std::string>{}(concat({parameters, cuda, raw.cpu.value_or("")}));
  const std::string name = concat({"kiln_raw_", number});
  const std::string head =
      concat({"template <", template_parameters, "> __device__ __forceinline__ Result ", name, "(",
              parameters, ") {\n"});

  const bool writes_operands = std::ranges::any_of(given, &RawOperand::is_written);
  // `inline_cuda` with no result gets references whether or not it is pure.
  const bool has_outputs = has_result || parts > 0 || (is_ptx && writes_operands);
  Effects effects = !raw.pure || !has_outputs ? effect::atomic | effect::acquires
                    : writes_operands         ? effect::writes
                                              : effect::none;
  // A failed thread skips what `escapes`, so only code that may get an address is marked. Other
  // code is often a warp-wide instruction, which every lane must reach.
  for (const auto& [value_name, type_name, type, operand] : values) {
    if (effects == effect::none || operand.passing == Passing::result ||
        operand.passing == Passing::immediate)
      continue;
    const bool writes_memory =
        operand.is_written() &&
        (!is_ptx || is_in_memory(builder.program(), builder.program()[operand.node].operands[0]));
    if (writes_memory || (type->size >= sizeof(void*) && !type->is_float()))
      effects |= effect::escapes;
  }
  const NodeId call = builder.apply(Op::raw, result, std::move(operands),
                                    {concat({name, "<$T>(", arguments, ")"}), name,
                                     concat({head, cuda, "}\n"}), concat({head, cpu, "}\n"})});
  builder.program().nodes[call].effects = effects;
  return effects == effect::none ? call : builder.perform(call);
}

}  // namespace kiln::detail
