// The bodies of the `KILN_API` functions of link/.
#pragma once

#include <kiln/link/export_function-inl.hpp>
#include <kiln/link/external_function-inl.hpp>
#include <kiln/link/loaded_module-inl.hpp>
