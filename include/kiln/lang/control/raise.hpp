// Exceptions that start in a kernel and arrive on the host.
#pragma once

#include <string>
#include <type_traits>
#include <utility>

#include <kiln/ast/error_channel.hpp>
#include <kiln/lang/control/branch.hpp>

namespace kiln {
namespace detail {

/// Records `ops::require` or `ops::check`, for a message that shows no values.
inline void record_failure(const Operation& operation, NodeId holds, std::string message,
                           void (*raise)(const std::string&)) {
  Trace& trace = Trace::current();
  const NodeId site = trace.site(std::move(message), false, raise);
  const NodeId zero = trace.integer(0);
  trace.perform(trace.apply(operation, types::nothing, {holds, site, zero, zero}));
}

template <class Exception>
void record_throw(std::string message, SourceLocation where) {
  const NodeId never = Trace::current(where).constant(types::boolean, 0);
  record_failure(ops::require, never, std::move(message), raise_as<Exception>);
}

}  // namespace detail

/// Ends this thread, in every mode. The next call that waits for the kernel throws an `Exception`,
/// whose text is `message` with the line, the kernel, the block and the thread.
template <class Exception>
void throw_(std::string message, detail::SourceLocation where = detail::SourceLocation::current()) {
  static_assert(detail::TakesMessage<Exception>,
                "kiln: this exception type has no constructor that takes a message. Give it one "
                "that takes a std::string, or write throw_<E>()");
  detail::record_throw<Exception>(std::move(message), where);
}

/// The same with no message, so `Exception` needs only a default constructor.
template <class Exception>
void throw_(detail::SourceLocation where = detail::SourceLocation::current()) {
  static_assert(detail::TakesMessage<Exception> || std::is_default_constructible_v<Exception>,
                "kiln: the host cannot make this exception. Give it a constructor that takes a "
                "std::string, or one that takes nothing");
  detail::record_throw<Exception>("an exception was thrown", where);
}

/// Under `.checks` or `.debug`, throws an `AssertionError` unless `condition` holds. Otherwise it
/// costs nothing.
inline void assert_(const detail::Condition& condition, std::string_view message = {}) {
  using namespace detail;
  Trace::current(condition.handle().where());
  record_failure(ops::check, condition.handle().take(),
                 concat({"assertion failed", message.empty() ? "" : ": ", message}),
                 raise_as<AssertionError>);
}

}  // namespace kiln
