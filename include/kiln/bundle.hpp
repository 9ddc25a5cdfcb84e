// Kernels that were compiled ahead of time, by `kiln bundle`.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include <kiln/core/error.hpp>

namespace kiln {

/// Later launches look for their code in this file first. Throws a `CompileError` if it is not a
/// whole bundle. It does nothing under `kiln bundle`, which may be about to make the file.
KILN_API void load_bundle(const std::string& path);

/// The same for a bundle's bytes, which it copies.
KILN_API void load_bundle(std::span<const std::byte> bytes,
                          detail::SourceLocation where = detail::SourceLocation::current());

namespace detail {

/// For `kiln_add_bundle`: loads the bundle of the program or the library that `address` lies in.
KILN_API void load_embedded_bundle(const void* address);

}  // namespace detail
}  // namespace kiln

#ifndef KILN_COMPILED
#include <kiln/engine/bundle.hpp>
#include <kiln/engine/core.hpp>
#endif
