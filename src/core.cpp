// The bodies of `kiln/core`, compiled once for `kiln::compiled`.
#include <kiln/core/cache-inl.hpp>
#include <kiln/core/layout-inl.hpp>
#include <kiln/core/os/isolated-inl.hpp>
#include <kiln/core/text-inl.hpp>
#include <kiln/core/trace_context-inl.hpp>
#include <kiln/core/warning-inl.hpp>
