// The bodies of the `KILN_API` functions of array/.
#pragma once

#include <kiln/array/copy-inl.hpp>
#include <kiln/array/input-inl.hpp>
