// Kernels whose types are known only at run time, for programs that build them from a schema.
#pragma once

#include <kiln/kiln.hpp>
// These come second, since their `type_of` and `AnyView` have namesakes in `detail`.
#include <kiln/any/atomic.hpp>
#include <kiln/any/binding.hpp>
#include <kiln/any/control.hpp>
#include <kiln/any/math.hpp>
