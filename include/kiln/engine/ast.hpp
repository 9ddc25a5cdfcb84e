// The bodies of the `KILN_API` functions of ast/.
#pragma once

#include <kiln/ast/builder/builder-inl.hpp>
#include <kiln/ast/builder/control-inl.hpp>
#include <kiln/ast/builder/functions-inl.hpp>
#include <kiln/ast/builder/handle-inl.hpp>
#include <kiln/ast/builder/span-inl.hpp>
#include <kiln/ast/builder/threads-inl.hpp>
#include <kiln/ast/type-inl.hpp>
