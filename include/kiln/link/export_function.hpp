// `export_function`: a device function for other programs to link.
#pragma once

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <kiln/ast/trace_program.hpp>
#include <kiln/lang/control/device_function.hpp>
#include <kiln/launch/arguments/binding.hpp>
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
KILN_API ExportedFunction compile_exported(Program program, const Prototype& prototype,
                                           const std::vector<bool>& is_span, Arch arch);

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
