// The bodies of the `KILN_API` functions of array/.
#pragma once

#include <kiln/array/captured_element-inl.hpp>
#include <kiln/array/copy-inl.hpp>
#include <kiln/array/general_plan-inl.hpp>
#include <kiln/array/input-inl.hpp>
