// `export_function`: a device function for other programs to link.
#pragma once

#include <string>
#include <type_traits>
#include <utility>

#include <kiln/ast/trace_program.hpp>
#include <kiln/lang/control/device_function.hpp>
#include <kiln/launch/arguments/binding.hpp>
#include <kiln/launch/compile/lowered_kernel.hpp>
#include <kiln/link/external_function.hpp>

namespace kiln {

/// One `extern "C" __device__` function, in three forms.
struct ExportedFunction {
  std::string source;
  std::string ptx;
  std::string lto_ir;
};

namespace detail {

/// `program` is a kernel that only calls the function. That is printed behind a C wrapper.
inline ExportedFunction compile_exported(Program program, const Prototype& prototype,
                                         const std::vector<bool>& is_span, Arch arch) {
  const Modes modes{.is_exported = true};
  // The stack is the caller's, so how much of it is left cannot be checked.
  for (Function& function : program.functions) function.is_recursive = false;
  lower(program, Variant::general, modes);
  if (program.kernel().takes_errors) {
    fail<TraceError>(prototype.where, {"cannot export ", prototype.name,
                                       ": it can raise an error, and only kiln's own kernels can "
                                       "report one. Return a status instead"});
  }
  ExportedFunction result;
  result.source =
      ProgramPrinter(program, modes)
          .print_without_kernel([&](Prelude& prelude, const std::string& function) {
            std::string parameters, arguments;
            for (std::size_t k = 0; k < is_span.size(); ++k) {
              const Type& type = *prototype.types[k + 1];
              append_item(parameters, {prelude.type_name(type), " kiln_arg", k});
              append_item(arguments,
                          {type.is_pointer() && !is_span[k] ? "*" : "", "kiln_arg", k,
                           is_span[k] ? concat({", ", most_extent(Variant::general), ", 1"}) : ""});
            }
            const std::string type = prelude.type_name(*prototype.types[0]);
            return concat({"extern \"C\" __device__ ", type, " ", prototype.name, "(", parameters,
                           ") {\n  return (", type, ")", function, "(", arguments, ");\n}\n"});
          });

  const Nvrtc& nvrtc = process_wide<Nvrtc>();
  std::vector<std::string> flags = nvrtc.compiler(arch, modes).command;
  flags.emplace_back("--relocatable-device-code=true");
  const Nvrtc::Unit unit(nvrtc, flags, result.source);
  unit.require_success(prototype.name, result.source);
  result.ptx = unit.ptx();
  guard_ptx(result.ptx, nvrtc.faults(arch));
  result.lto_ir = compile_to_lto_ir(result.source, arch, modes);
  return result;
}

template <class P>
auto declare_exported_parameter() {
  if constexpr (std::is_pointer_v<P>) {
    return Binding<Span<std::remove_pointer_t<P>>>::declare();
  } else {
    return Binding<Var<Plain<P>>>::declare();
  }
}

template <class F, class Result, class... Params>
ExportedFunction export_as(Result (* /*signature*/)(Params...), std::string name, const F& body,
                           Arch arch, SourceLocation where) {
  check_symbol(name, where);

  const auto call = [&](auto... arguments) {
    const auto function = device_function(body, {.name = name}, where);
    using Given = decltype(function(arguments...));
    static_assert(
        std::is_void_v<Result> ? std::is_void_v<Given> : ConvertsTo<Given, Result>,
        "kiln: what this function returns does not convert to the result in its signature");
    function(arguments...);
  };
  Program program =
      trace_program(name, where, [&] { call(declare_exported_parameter<Params>()...); });
  return compile_exported(
      std::move(program),
      {std::move(name), {&passed_type<Result>(), &passed_type<Params>()...}, where},
      {std::is_pointer_v<Params>...}, arch);
}

}  // namespace detail

/// Compiles a lambda, with no GPU, as the C function `name`. A `T*` arrives as a span of unknown
/// length, and a `T&` as a `Var<T>&`.
template <class Signature, class F>
ExportedFunction export_function(std::string name, const F& body, Arch arch,
                                 detail::SourceLocation where = detail::SourceLocation::current()) {
  return detail::export_as(static_cast<Signature*>(nullptr), std::move(name), body, arch, where);
}

}  // namespace kiln
