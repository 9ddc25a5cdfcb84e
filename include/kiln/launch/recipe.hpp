// A kernel's lambda with its type erased, kept so that it can be traced again.
#pragma once

#include <memory>
#include <utility>

#include <kiln/core/options.hpp>
#include <kiln/core/source_location.hpp>

namespace kiln::detail {

struct Recipe {
  template <class Signature, class F>
  static std::shared_ptr<void> trace_as(const Recipe& recipe) {
    return Signature::trace(*static_cast<F*>(recipe.body.get()), recipe.options, recipe.where);
  }

  /// Unlike `std::make_shared`, it instantiates no class for each lambda.
  template <class F>
  static std::shared_ptr<void> own(F body) {
    void (*const destroy)(void*) = [](void* erased) { delete static_cast<F*>(erased); };
    return {static_cast<void*>(new F(std::move(body))), destroy};
  }

  std::shared_ptr<void> body;
  KernelOptions options;
  SourceLocation where;
};

}  // namespace kiln::detail
