// Exceptions that start in a kernel and arrive on the host.
#pragma once

#include <string>
#include <type_traits>
#include <utility>

#include <kiln/core/abi/site.hpp>
#include <kiln/lang/control/branch.hpp>

namespace kiln {
namespace detail {

template <class Exception>
void record_throw(std::string message, SourceLocation where) {
  const Builder builder = Builder::current(where);
  builder.require(Op::require, builder.constant(types::boolean, 0), raise_as<Exception>,
                  std::move(message));
}

}  // namespace detail

/// Ends this thread, in every mode. The next call that waits for the kernel throws an `Exception`,
/// whose text is `message` with the line, the kernel, the block and the thread.
template <class Exception>
void throw_(std::string message, KILN_WHERE) {
  static_assert(detail::TakesMessage<Exception>,
                "kiln: this exception type has no constructor that takes a message. Give it one "
                "that takes a std::string, or write throw_<E>()");
  detail::record_throw<Exception>(std::move(message), where);
}

/// `throw_` with no message, so `Exception` needs only a default constructor.
template <class Exception>
void throw_(KILN_WHERE) {
  static_assert(detail::TakesMessage<Exception> || std::is_default_constructible_v<Exception>,
                "kiln: the host cannot make this exception. Give it a constructor that takes a "
                "std::string, or one that takes nothing");
  detail::record_throw<Exception>("an exception was thrown", where);
}

/// Under `.checks` or `.debug`, throws an `AssertionError` unless `condition` holds. Else a no-op.
inline void assert_(const detail::Condition& condition, std::string_view message = {}) {
  using namespace detail;
  Builder::current(condition.handle().where())
      .require(Op::check, condition.handle().take(), raise_as<AssertionError>,
               concat({"assertion failed", message.empty() ? "" : ": ", message}));
}

}  // namespace kiln
