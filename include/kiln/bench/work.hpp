// `Work`: something to time. `bind` makes one whose kernel and arguments kiln knows.
#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include <kiln/array/copy.hpp>
#include <kiln/bench/report.hpp>
#include <kiln/lang/memory/arrays.hpp>
#include <kiln/lang/values/record_layout.hpp>

namespace kiln::bench {
namespace detail {

// These hide their namesakes in <kiln/any.hpp>.
using kiln::detail::AnyView, kiln::detail::type_of;

/// An `Array` or a `View` that work writes, with its type erased.
struct Output : AnyView {
  template <DeviceArray X>
  Output(X&& array) : AnyView(view_of(std::forward<X>(array)), &type_of<element_t<X>>()) {
    static_assert(!std::is_const_v<typename ViewOf<X>::element_type>,
                  "kiln: an output is restored between runs, so it cannot be const");
  }

  explicit Output(const AnyView& view) : AnyView(view) {}

  bool is_same(const Output& other) const {
    return data() == other.data() && *type == *other.type &&
           std::ranges::equal(extents(), other.extents()) &&
           std::ranges::equal(strides(), other.strides());
  }
};

using Outputs = std::vector<Output>;

/// The arrays that some launches write.
struct Writes {
  Outputs arguments, captures;
  bool has_others = false;  ///< Through a raw pointer or a tensor map.
};

/// What kiln learns about a launch by compiling it, without running it.
struct Inspection {
  std::string identity;  ///< All that affects its speed on one device, except array contents.
  Writes writes;
};

/// Compiles what `run` would launch, and launches nothing.
KILN_API void inspect_launch(Callback<void()> run, const Launch& launch, Inspection& inspection);

struct WorkParts {
  std::function<double()> run;  ///< Gives the callable's own result if that is a number, or NaN.
  std::function<void(Inspection&)> inspect{};  ///< Compiles. Any thread may call it. May be empty.
  std::string skipped{};                       ///< The reason that was given to `skip`, or empty.
};

template <class F>
double call_for_figure(F& callable) {
  if constexpr (std::is_arithmetic_v<std::invoke_result_t<F&>>) {
    return static_cast<double>(callable());
  } else {
    static_cast<void>(callable());
    return std::numeric_limits<double>::quiet_NaN();
  }
}

template <class X>
concept ListOfArguments = requires(X& list) {
  typename X::allocator_type;
  list.begin();
};

/// An argument as `bind` stores it: a view of an array, or a copy of anything else.
template <class X>
auto bound_argument(X&& argument) {
  if constexpr (DeviceArray<X>) {
    return view_of(std::forward<X>(argument));
  } else {
    return Plain<X>(std::forward<X>(argument));
  }
}

/// Visits an argument, or if it is a list, a tuple or a struct of views, each of its parts.
template <class X>
void for_each_part(X& argument, const auto& visit) {
  if constexpr (ListOfArguments<Plain<X>>) {
    for (auto&& item : argument) for_each_part(item, visit);
  } else if constexpr (requires { std::tuple_size<Plain<X>>::value; }) {
    std::apply([&](auto&... items) { (for_each_part(items, visit), ...); }, argument);
  } else if constexpr (kiln::detail::holds_views<Plain<X>>) {
    boost::hana::unpack(kiln::detail::Reflection<Plain<X>>::fields, [&](auto... field) {
      (for_each_part(argument.*field.member, visit), ...);
    });
  } else {
    visit(argument);
  }
}

/// Adds the array's layout and its offset in a cache line. Its address changes from run to run.
KILN_API void describe_array(const ViewRef& array, std::string& identity);

/// Adds the value's bytes, with zeros for its padding.
template <class X>
void describe_value(X value, std::string& identity) {
  kiln::detail::clear_padding(value);
  const auto* const bytes = reinterpret_cast<const char*>(std::addressof(value));
  if constexpr (kiln::detail::Storable<X>) {
    identity.append(sizeof value, '\0');
    kiln::detail::copy_without_padding(type_of<X>(), bytes,
                                       &identity[identity.size() - sizeof value]);
  } else {
    identity.append(bytes, sizeof value);
  }
}

/// Adds all of an argument that bears on speed to `identity`. The keys in tuning files are digests
/// of that text, so a change to it discards every stored time.
void describe_argument(const auto& argument, std::string& identity) {
  for_each_part(argument, [&]<class X>(const X& part) {
    if constexpr (DeviceArray<X>) {
      describe_array(erased(part), identity);
    } else if constexpr (std::is_array_v<X>) {
      for (const auto& item : part) describe_argument(item, identity);
    } else if constexpr (kiln::detail::copies_as_bytes<X> && !std::is_pointer_v<X>) {
      describe_value(part, identity);
    }
    identity += ';';
  });
}

}  // namespace detail

/// Any callable that takes no arguments, or what `bind` or `skip` returns.
class Work {
 public:
  template <class F>
    requires(!std::is_same_v<F, Work> && std::is_invocable_v<F&>)
  Work(F callable)
      : parts_{[shared = std::make_shared<F>(std::move(callable))] {
          return detail::call_for_figure(*shared);
        }} {}
  explicit Work(detail::WorkParts parts) : parts_(std::move(parts)) {}

  void operator()() const { parts_.run(); }

  /// This work and then `next`, as one.
  KILN_API Work then(const Work& next) const;

 private:
  friend const detail::WorkParts& parts_of(const Work& work) { return work.parts_; }

  detail::WorkParts parts_;
};

/// The launch `kernel(launch, args...)`, for later. From it kiln learns what to compile, what is
/// written, and whether it has been measured before. Its arrays must outlive it.
template <class AnyKernel, class... Args>
Work bind(AnyKernel kernel, const typename kiln::detail::LaunchOf<AnyKernel>::type& launch,
          Args&&... args) {
  return [&](auto... bound) {
    const auto run = [=] { kernel(launch, bound...); };
    const auto inspect = [=](detail::Inspection& inspection) {
      (detail::describe_argument(bound, inspection.identity), ...);
      detail::inspect_launch(run, launch, inspection);
    };
    return Work(detail::WorkParts{[run] { return detail::call_for_figure(run); }, inspect});
  }(detail::bound_argument(std::forward<Args>(args))...);
}

/// For `tune`: a combination of values that makes no sense.
KILN_API Work skip(std::string reason);

}  // namespace kiln::bench
