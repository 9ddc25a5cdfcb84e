// Every exception that kiln throws.
#pragma once

#include <stdexcept>

#include <kiln/core/text.hpp>

namespace kiln {

/// The base of all of kiln's exceptions.
struct KILN_EXPORT Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The lambda did something that a kernel cannot express.
struct KILN_EXPORT TraceError : Error {
  using Error::Error;
};

/// A compiler is missing, or it refused the printed source.
struct KILN_EXPORT CompileError : Error {
  using Error::Error;
};

/// The device cannot run this grid, or an argument does not fit its parameter.
struct KILN_EXPORT LaunchError : Error {
  using Error::Error;
};

/// Extents, strides or an index do not suit the operation.
struct KILN_EXPORT ShapeError : Error {
  using Error::Error;
};

/// An allocation failed. The device stays usable.
struct KILN_EXPORT OutOfMemory : Error {
  using Error::Error;
};

/// The driver or the hardware failed.
struct KILN_EXPORT DeviceError : Error {
  using Error::Error;
};

/// A kernel indexed outside an array.
struct KILN_EXPORT BoundsError : Error {
  using Error::Error;
};

/// A kernel divided by zero.
struct KILN_EXPORT DivisionError : Error {
  using Error::Error;
};

/// An `assert_` failed in a kernel.
struct KILN_EXPORT AssertionError : Error {
  using Error::Error;
};

/// A kernel's threads raced, or did not agree on a barrier.
struct KILN_EXPORT RaceError : Error {
  using Error::Error;
};

namespace detail {

template <class Exception>
[[noreturn, gnu::cold, gnu::noinline]] void fail(Pieces message) {
  throw Exception(concat(message));
}

/// Throws with the user's file and line in front, as a compiler would print them.
template <class Exception>
[[noreturn, gnu::cold, gnu::noinline]] void fail(SourceLocation where, Pieces message) {
  fail<Exception>({where, ": ", concat(message)});
}

}  // namespace detail
}  // namespace kiln
