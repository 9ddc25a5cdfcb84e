// `kernel`: from a lambda to something that can be launched.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <kiln/ast/builder/builder.hpp>
#include <kiln/core/cache.hpp>
#include <kiln/launch/arguments/deduction.hpp>
#include <kiln/launch/launch.hpp>

namespace kiln {

template <class Signature>
class Kernel;

namespace detail {

template <class... Args>
concept LaunchArguments = (!std::is_same_v<Plain<Args>, Arch> && ...);

/// Refuses a launch that does not start with a `Launch`.
struct NeedsLaunch {
  template <class Grid, class... Args>
    requires std::integral<Grid> || std::is_same_v<Grid, Dim3>
  void operator()(Grid /*grid*/, Args&&... /*args*/) const {
    static_assert(always_false<Grid>,
                  "kiln: a kernel's first argument says which threads run. Write k({blocks, "
                  "threads}, ...) or k(cover(n), ...)");
  }
};

/// A wrong parameter shows here first, where the compiler's trail to it is short.
template <class... Params>
auto check_parameters(void (* /*signature*/)(Params...)) {
  return (std::size_t{0} + ... + sizeof(Binding<Params>));
}

template <class F>
std::shared_ptr<const Recipe> recipe_for(F body, const KernelOptions& options,
                                         SourceLocation where) {
  return make_recipe(
      new F(std::move(body)), [](void* erased) { delete static_cast<F*>(erased); }, options, where);
}

template <class Signature, class F>
std::shared_ptr<void> trace_as(const Recipe& recipe) {
  return Signature::trace(*static_cast<F*>(recipe.body.get()), recipe.options, recipe.where);
}

/// A kernel with `auto` parameters. It is traced once for each list of argument types.
template <class F>
class GenericKernel : NeedsLaunch {
 public:
  using NeedsLaunch::operator();

  GenericKernel(F body, const KernelOptions& options, SourceLocation where)
      : GenericKernel(detail::recipe_for(std::move(body), options, where)) {}

  // There is no move, which would leave an empty one behind.
  GenericKernel(const GenericKernel&) = default;
  GenericKernel& operator=(const GenericKernel&) = default;

  template <class... Args>
  void operator()(const Launch& launch, Args&&... args) const {
    using Deduced = SignatureFor<F, Args...>;
    Deduced::template check_body<F>();
    Deduced::launch(traced<Deduced>(), launch, detail::rewritten(args)...);
  }

  /// Compiles for arguments of these host types. It needs no GPU.
  template <class... Args>
  CompiledKernel compile(Arch arch) const {
    using Deduced = SignatureFor<F, Args...>;
    return Deduced::compile_for(traced<Deduced>(), arch);
  }

  /// Compiles what a launch with these arguments would run. It needs no GPU.
  template <class First, class... Rest>
  CompiledKernel compile(Arch arch, First&& first, Rest&&... rest) const {
    using Deduced = SignatureFor<F, First, Rest...>;
    return Deduced::compile_for(traced<Deduced>(), arch, detail::rewritten(first),
                                detail::rewritten(rest)...);
  }

  /// Loads what a launch with these arguments would run.
  template <class... Args>
    requires LaunchArguments<Args...>
  CompiledKernel compile(Args&&... args) const {
    using Deduced = SignatureFor<F, Args...>;
    return Deduced::compile(traced<Deduced>(), detail::rewritten(args)...);
  }

  /// As `Kernel::recompile`. Each list of argument types is traced again at its next use.
  void recompile() { *this = GenericKernel(state_->recipe); }

 private:
  template <class>
  friend class kiln::Kernel;

  struct State {
    std::shared_ptr<const Recipe> recipe;
    Cache<const void*, std::shared_ptr<void>> instances;  ///< Each signature's `Traced`.
  };

  explicit GenericKernel(const std::shared_ptr<const Recipe>& recipe) { state_->recipe = recipe; }

  template <class Signature>
  typename Signature::Traced& traced() const {
    return *static_cast<typename Signature::Traced*>(instance<Signature>().get());
  }

  template <class Signature>
  const std::shared_ptr<void>& instance() const {
    return state_->instances.find_or_make(
        &Signature::identity, [&] { return detail::trace_as<Signature, F>(*state_->recipe); });
  }

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

/// The plain function type of a lambda whose parameters all have types.
template <class Result, class... Params>
auto signature_of(Result (*)(Params...)) -> void (*)(Plain<Params>...);
template <class Result, class F, class... Params>
auto signature_of(Result (F::*)(Params...)) -> void (*)(Plain<Params>...);
template <class Result, class F, class... Params>
auto signature_of(Result (F::*)(Params...) const) -> void (*)(Plain<Params>...);
template <class F>
auto signature_of(const F&) -> decltype(detail::signature_of(&F::operator()));

template <class F>
using SignatureOf = std::remove_pointer_t<decltype(detail::signature_of(std::declval<F>()))>;

}  // namespace detail

/// A kernel with these parameters. Copies share their compiled code, and any thread may launch it.
template <class... Params>
class Kernel<void(Params...)> : detail::NeedsLaunch {
  using Signature = detail::Signature<detail::Plain<Params>...>;
  using Traced = typename Signature::Traced;
  using Recipe = detail::Recipe;

 public:
  using NeedsLaunch::operator();

  Kernel() = default;

  /// Traces `body` now, unless that needs the length of a `std::vector`.
  template <class F>
    requires(!std::is_same_v<F, Kernel>)
  explicit Kernel(F body, const KernelOptions& options = {},
                  detail::SourceLocation where = detail::SourceLocation::current())
      : recipe_(detail::recipe_for(std::move(body), options, where)),
        trace_(detail::trace_as<Signature, F>),
        traced_(trace_(*recipe_)) {}

  /// Fixes the types of a kernel with `auto` parameters.
  template <class F>
  Kernel(const detail::GenericKernel<F>& generic)
      : recipe_(generic.state_->recipe),
        trace_(detail::trace_as<Signature, F>),
        traced_(generic.template instance<Signature>()) {}

  explicit operator bool() const { return traced_ != nullptr; }

  /// Queues the kernel, and compiles it first if that is needed.
  template <class... Args>
  void operator()(const Launch& launch, Args&&... args) const {
    Signature::launch(traced(launch.origin.where), launch, detail::rewritten(args)...);
  }

  /// Compiles the fast variant. It needs no GPU.
  template <class... Args>
  CompiledKernel compile(Arch arch,
                         detail::SourceLocation where = detail::SourceLocation::current()) const {
    return Signature::compile_for(traced(where), arch);
  }

  /// Compiles what a launch with these arguments would run. It needs no GPU.
  template <class First, class... Rest>
  CompiledKernel compile(Arch arch, First&& first, Rest&&... rest) const {
    return Signature::compile_for(traced({}), arch, detail::rewritten(first),
                                  detail::rewritten(rest)...);
  }

  /// Loads what a launch with these arguments would run.
  template <class... Args>
    requires detail::LaunchArguments<Args...>
  CompiledKernel compile(Args&&... args) const {
    return Signature::compile(traced({}), detail::rewritten(args)...);
  }

  /// Runs the lambda again, so that the host values that it reads now become its constants. Earlier
  /// copies of this kernel keep their code, and so does this one if the lambda throws.
  void recompile(detail::SourceLocation where = detail::SourceLocation::current()) {
    traced(where);
    traced_ = trace_(*recipe_);
  }

 private:
  Traced& traced(detail::SourceLocation where) const {
    if (!traced_)
      detail::fail<LaunchError>(where,
                                {"this Kernel is empty. Assign it what kernel(...) returns first"});
    return *static_cast<Traced*>(traced_.get());
  }

  std::shared_ptr<const Recipe> recipe_;
  std::shared_ptr<void> (*trace_)(const Recipe&) = nullptr;
  std::shared_ptr<void> traced_;  ///< A `Traced`.
};

/// Makes a kernel of a lambda. One whose parameters have types is traced now. One with `auto`
/// parameters is traced at its first use with each list of argument types.
template <class F>
auto kernel(F body, const KernelOptions& options = {},
            detail::SourceLocation where = detail::SourceLocation::current()) {
  if constexpr (requires { typename detail::SignatureOf<F>; }) {
    detail::check_parameters(static_cast<detail::SignatureOf<F>*>(nullptr));
    return Kernel<detail::SignatureOf<F>>(std::move(body), options, where);
  } else {
    return detail::GenericKernel<F>(std::move(body), options, where);
  }
}

/// In a kernel's lambda. Calls `callback(launch)` on the host just before each launch, with the
/// grid and the block that will run, and its stream current. If it throws, nothing is launched.
template <class F>
void before_launch(F callback, detail::SourceLocation where = detail::SourceLocation::current()) {
  static_assert(std::is_invocable_v<const F&, const Launch&>,
                "kiln: before_launch takes [](const Launch& launch) { ... }, which is not mutable");
  struct BeforeLaunch final : detail::Hook {
    explicit BeforeLaunch(F&& given) : callable(std::move(given)) {}
    bool sees_launches() const override { return true; }
    void before_launch(const Launch& launch) const override {
      const StreamScope scope(launch.stream);
      callable(launch);
    }
    F callable;
  };
  detail::Builder::current(where).own(new BeforeLaunch(std::move(callback)));
}

}  // namespace kiln
