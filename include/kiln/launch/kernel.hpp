// `kernel`: from a lambda to something that can be launched.
#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <memory>
#include <mutex>
#include <type_traits>
#include <utility>

#include <kiln/core/append_list.hpp>
#include <kiln/launch/arguments.hpp>

namespace kiln {

template <class Signature>
class Kernel;

namespace detail {

/// The work that depends on the types of a kernel's parameters.
template <class... Params>
struct Signature {
  template <class F>
  static std::shared_ptr<TracedKernel> trace(F& body, const KernelOptions& options,
                                             SourceLocation where) {
    return trace_kernel(options, where, [&] {
      if constexpr (!std::is_invocable_v<F&, Params&...>) {
        static_assert(always_false<F>,
                      "kiln: these arguments do not suit the kernel's lambda. Check their number, "
                      "and the element type and the rank of each array");
      } else {
        static_assert(std::is_void_v<std::invoke_result_t<F&, Params&...>>,
                      "kiln: a kernel returns nothing. Write its result to a Span");
        boost::hana::basic_tuple<Params...> parameters{Binding<Params>::declare()...};
        boost::hana::unpack(parameters, body);
      }
    });
  }

  /// Calls `use` with the arguments as a launch wants them.
  template <class Use, class... Args>
  static auto bind(const TracedKernel& kernel, SourceLocation where, Use use, Args&... args) {
    if constexpr (sizeof...(Args) != sizeof...(Params)) {
      static_assert(
          always_false<Use>,
          "kiln: wrong number of arguments. Give one for each parameter of the kernel's lambda");
      return use(nullptr);
    } else {
      const auto with_addresses = [&](const auto&... packed) {
        const std::array<const void*, sizeof...(Args)> addresses{&packed...};
        return use(addresses.data());
      };
      return [&]<std::size_t... K>(std::index_sequence<K...>) {
        return with_addresses(Binding<Params>::pack(args, {kernel, where, K})...);
      }
      (std::index_sequence_for<Args...>{});
    }
  }

  template <class... Args>
  static void launch(TracedKernel& kernel, const Launch& launch, Args&... args) {
    bind(
        kernel, launch.origin.where,
        [&](ArgumentList list) { launch_kernel(kernel, launch, list); }, args...);
  }

  template <class... Args>
  static CompiledKernel compile(TracedKernel& kernel, Args&... args) {
    return bind(
        kernel, {}, [&](ArgumentList list) { return compile_kernel(kernel, list); }, args...);
  }

  /// Its address stands for the signature.
  static constexpr char identity = 0;
};

template <class... Args>
concept LaunchArguments = (!std::is_same_v<Plain<Args>, Arch> && ...);

/// A kernel with `auto` parameters. It is traced once for each list of argument types.
template <class F>
class GenericKernel {
 public:
  GenericKernel(F body, KernelOptions options, SourceLocation where)
      : state_(std::make_shared<State>(std::move(body), std::move(options), where)) {}

  template <class... Args>
  void operator()(const Launch& launch, Args&&... args) const {
    Signature<ParameterOf<Args>...>::launch(*traced<ParameterOf<Args>...>(), launch, args...);
  }

  /// Compiles for arguments of these host types. It needs no GPU.
  template <class... Args>
  CompiledKernel compile(Arch arch) const {
    return compile_kernel(*traced<ParameterOf<Args>...>(), arch);
  }

  /// Loads what a launch with these arguments would run.
  template <class... Args>
  requires LaunchArguments<Args...> CompiledKernel compile(Args&&... args)
  const {
    return Signature<ParameterOf<Args>...>::compile(*traced<ParameterOf<Args>...>(), args...);
  }

 private:
  template <class>
  friend class kiln::Kernel;

  struct Instance {
    const void* signature;
    std::shared_ptr<TracedKernel> kernel;
  };

  struct State {
    State(F lambda, KernelOptions chosen, SourceLocation place)
        : body(std::move(lambda)), options(std::move(chosen)), where(place) {}

    F body;
    KernelOptions options;
    SourceLocation where;
    std::recursive_mutex mutex;  ///< The lambda may launch this kernel with other types.
    AppendList<Instance> instances;
  };

  template <class... Params>
  const std::shared_ptr<TracedKernel>& traced() const {
    const void* signature = &Signature<Params...>::identity;
    if (const Instance* found = find(signature)) return found->kernel;
    const std::lock_guard lock(state_->mutex);
    if (const Instance* found = find(signature)) return found->kernel;
    return state_->instances
        .add({signature, Signature<Params...>::trace(state_->body, state_->options, state_->where)})
        .kernel;
  }

  const Instance* find(const void* signature) const {
    for (const Instance& instance : state_->instances) {
      if (instance.signature == signature) return &instance;
    }
    return nullptr;
  }

  std::shared_ptr<State> state_;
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
class Kernel<void(Params...)> {
  using Signature = detail::Signature<detail::Plain<Params>...>;

 public:
  Kernel() = default;

  /// Traces `body` now.
  template <class F>
  requires(!std::is_same_v<F, Kernel>) explicit Kernel(
      F body, const KernelOptions& options = {},
      detail::SourceLocation where = detail::SourceLocation::current())
      : traced_(Signature::trace(body, options, where)) {}

  /// Fixes the types of a kernel with `auto` parameters.
  template <class F>
  Kernel(const detail::GenericKernel<F>& generic)
      : traced_(generic.template traced<detail::Plain<Params>...>()) {}

  explicit operator bool() const { return traced_ != nullptr; }

  /// Queues the kernel, and compiles it first if that is needed.
  template <class... Args>
  void operator()(const Launch& launch, Args&&... args) const {
    Signature::launch(traced(launch.origin.where), launch, args...);
  }

  /// Compiles the fast variant. It needs no GPU.
  template <class... Args>
  CompiledKernel compile(Arch arch,
                         detail::SourceLocation where = detail::SourceLocation::current()) const {
    return compile_kernel(traced(where), arch);
  }

  /// Loads what a launch with these arguments would run.
  template <class... Args>
  requires detail::LaunchArguments<Args...> CompiledKernel compile(Args&&... args)
  const { return Signature::compile(traced({}), args...); }

 private:
  detail::TracedKernel& traced(detail::SourceLocation where) const {
    if (!traced_)
      detail::fail<LaunchError>(where,
                                {"this Kernel is empty. Assign it what kernel(...) returns first"});
    return *traced_;
  }

  std::shared_ptr<detail::TracedKernel> traced_;
};

/// Makes a kernel of a lambda. One whose parameters have types is traced now. One with `auto`
/// parameters is traced at its first use with each list of argument types.
template <class F>
auto kernel(F body, KernelOptions options = {},
            detail::SourceLocation where = detail::SourceLocation::current()) {
  if constexpr (requires { typename detail::SignatureOf<F>; }) {
    return Kernel<detail::SignatureOf<F>>(std::move(body), options, where);
  } else {
    return detail::GenericKernel<F>(std::move(body), std::move(options), where);
  }
}

}  // namespace kiln
