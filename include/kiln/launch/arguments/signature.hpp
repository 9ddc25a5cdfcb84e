// The work that depends on the types of a kernel's parameters.
#pragma once

#include <boost/hana/basic_tuple.hpp>
#include <boost/hana/unpack.hpp>
#include <memory>
#include <type_traits>
#include <utility>

#include <kiln/core/cache.hpp>
#include <kiln/core/callable.hpp>
#include <kiln/core/small_buffer.hpp>
#include <kiln/launch/arguments/compound.hpp>

namespace kiln::detail {

/// A kernel whose parameters depend on its arguments, as a `std::vector` does. It is traced once
/// for each `ArgumentKey`.
class KernelFamily {
 public:
  virtual ~KernelFamily() = default;

  std::shared_ptr<TracedKernel> member(const ArgumentKey& key) {
    return *members_.find_or_make(key, [&] { return trace(key); });
  }

 private:
  virtual std::shared_ptr<TracedKernel> trace(const ArgumentKey& key) = 0;

  Cache<ArgumentKey, std::shared_ptr<TracedKernel>, kept_kernels> members_;
};

/// The line and the stream of the launch that arguments are for. By default, none will follow.
struct LaunchSite {
  LaunchSite() = default;
  LaunchSite(const Launch& launch) : where(launch.origin.where), stream(&launch.stream) {}
  /// On the current stream.
  LaunchSite(SourceLocation place) : where(place), stream(&current) {}

  static constexpr StreamRef current{};
  SourceLocation where;
  const StreamRef* stream = nullptr;
};

template <class... Params>
class Signature {
  static constexpr bool has_parts = (Compound<Params> || ...);
  static constexpr bool has_key = (HasKey<Params> || ...);

 public:
  using Traced = std::conditional_t<has_key, KernelFamily, TracedKernel>;

  /// Its address stands for the signature.
  KILN_LOCAL static constexpr char identity = 0;

  /// Compiles a generic lambda's body. A launch calls this first, so that the compiler's trail to a
  /// mistake in the body is short.
  template <class F>
  static auto check_body() {
    if constexpr (!cannot_take<F, Params&...>())
      return std::type_identity<decltype(std::declval<F&>()(std::declval<Params&>()...))>{};
  }

  template <class F>
  static std::shared_ptr<Traced> trace(F& body, const KernelOptions& options, SourceLocation where,
                                       Tracing tracing = Tracing::once) {
    if constexpr (has_key) {
      return std::make_shared<Family<F>>(body, options, where, tracing);
    } else if constexpr (has_parts) {
      return trace_parts(body, options, where, tracing, nullptr);
    } else {
      return trace_kernel(options, where, tracing, [&] {
        boost::hana::basic_tuple<Params...> parameters{Binding<Params>::declare()...};
        call(body, parameters);
      });
    }
  }

  template <class... Args>
  static void launch(Traced& traced, const Launch& launch, Args&&... args) {
    const auto kernel = kernel_for(traced, args...);
    const auto run = [&](ArgumentList list) { launch_kernel(*kernel, launch, list); };
    bind(*kernel, launch, run, args...);
  }

  template <class... Args>
  static CompiledKernel compile(Traced& traced, Args&&... args) {
    const auto kernel = kernel_for(traced, args...);
    const auto load = [&](ArgumentList list) { return compile_kernel(*kernel, list); };
    return bind(*kernel, {}, load, args...);
  }

  static CompiledKernel compile_for(Traced& traced, Arch arch) {
    static_assert(!has_key,
                  "kiln: this kernel depends on the length of a std::vector, or on run-time types. "
                  "Give compile the arguments too: compile(arch, arguments...)");
    if constexpr (!has_key) return compile_kernel(traced, arch);
  }

  template <class... Args>
  static CompiledKernel compile_for(Traced& traced, Arch arch, Args&&... args) {
    const auto kernel = kernel_for(traced, args...);
    const auto build = [&](ArgumentList list) { return compile_kernel(*kernel, arch, list); };
    return bind(*kernel, {}, build, args...);
  }

  /// A pointer to the kernel for these arguments. It owns a family's member, which may be evicted.
  template <class... Args>
  static auto kernel_for(Traced& traced, [[maybe_unused]] Args&... args) {
    if constexpr (has_key) {
      ArgumentKey key;
      if constexpr (sizeof...(Args) == sizeof...(Params))
        (measure_argument<Params>(args, key), ...);
      return traced.member(key);
    } else {
      return &traced;
    }
  }

  /// Calls `use` with the arguments as a launch wants them.
  template <class Use, class... Args>
  static auto bind(const TracedKernel& kernel, const LaunchSite& site, Use use, Args&... args) {
    if constexpr (sizeof...(Args) != sizeof...(Params)) {
      static_assert(
          always_false<Use>,
          "kiln: wrong number of arguments. Give one for each parameter of the kernel's lambda");
      return use(nullptr);
    } else {
      return [&]<std::size_t... K>(std::index_sequence<K...>) {
        return with_list(use, Binding<Params>::pack(args, {kernel, site.where, K, site.stream})...);
      }(std::index_sequence_for<Args...>{});
    }
  }

 private:
  template <class F>
  class Family final : public KernelFamily {
   public:
    Family(const F& body, KernelOptions options, SourceLocation where, Tracing tracing)
        : body_(body), options_(std::move(options)), where_(where), tracing_(tracing) {}

   private:
    std::shared_ptr<TracedKernel> trace(const ArgumentKey& key) override {
      return trace_parts(body_, options_, where_, tracing_, key.data());
    }

    std::decay_t<F> body_;
    KernelOptions options_;
    SourceLocation where_;
    Tracing tracing_;
  };

  template <class F>
  static void call(F& body, boost::hana::basic_tuple<Params...>& parameters) {
    if constexpr (cannot_take<F, Params&...>()) {
      static_assert(always_false<F>,
                    "kiln: these arguments do not suit the kernel's lambda. Check their number, "
                    "and the element type and the rank of each array");
    } else {
      static_assert(std::is_void_v<decltype(body(std::declval<Params&>()...))>,
                    "kiln: a kernel returns nothing. Write its result to a Span");
      TraceContext::innermost()->runs_users_kernel = true;
      boost::hana::unpack(parameters, body);
    }
  }

  /// `.arg_names` has one name for each argument, however many parameters that becomes.
  template <class F>
  static std::shared_ptr<TracedKernel> trace_parts(F& body, KernelOptions options,
                                                   SourceLocation where, Tracing tracing,
                                                   const std::size_t* key) {
    const std::vector<std::string> names = std::exchange(options.arg_names, {});
    if (names.size() > sizeof...(Params)) {
      fail<TraceError>(where, {".arg_names has ", names.size(), " names, but there are ",
                               sizeof...(Params), " parameters"});
    }
    return trace_kernel(options, where, tracing, [&] {
      const std::size_t* unread = key;
      std::size_t argument = 0, first = 0;
      const auto declare = [&]<class P>(std::type_identity<P>) {
        P parameter = declare_parameter<P>(unread);
        first = group_parts(first, argument++, names, Compound<P>);
        return parameter;
      };
      boost::hana::basic_tuple<Params...> parameters{declare(std::type_identity<Params>{})...};
      call(body, parameters);
    });
  }

  template <class Use, class... Bytes>
  static auto with_list(Use& use, const Bytes&... packed) {
    if constexpr (has_parts) {
      std::size_t count = 0;
      (for_each_packed(packed, [&](const Argument& /*part*/) { ++count; }), ...);
      const SmallBuffer<Argument> list(count);
      Argument* next = list.data();
      (for_each_packed(packed, [&](const Argument& part) { *next++ = part; }), ...);
      return use(list.data());
    } else {
      const std::array<Argument, sizeof...(Bytes)> list{as_argument(packed)...};
      return use(list.data());
    }
  }
};

}  // namespace kiln::detail
