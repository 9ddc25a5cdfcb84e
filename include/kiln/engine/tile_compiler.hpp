// The bodies of the `KILN_API` functions of tile/compiler/.
#pragma once

#include <kiln/tile/compiler/operations-inl.hpp>
#include <kiln/tile/compiler/specializer-inl.hpp>
