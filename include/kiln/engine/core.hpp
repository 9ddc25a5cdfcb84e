// The bodies of the `KILN_API` functions of core/.
#pragma once

#include <kiln/core/cache-inl.hpp>
#include <kiln/core/layout-inl.hpp>
#include <kiln/core/os/isolated-inl.hpp>
#include <kiln/core/pick_point-inl.hpp>
#include <kiln/core/text-inl.hpp>
#include <kiln/core/trace_context-inl.hpp>
#include <kiln/core/warning-inl.hpp>
