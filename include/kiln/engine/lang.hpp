// The bodies of the `KILN_API` functions of lang/.
#pragma once

#include <kiln/lang/control/branch-inl.hpp>
#include <kiln/lang/control/switch-inl.hpp>
#include <kiln/lang/memory/arrays-inl.hpp>
#include <kiln/lang/trace/print-inl.hpp>
#include <kiln/lang/trace/raw-inl.hpp>
#include <kiln/lang/values/record-inl.hpp>
