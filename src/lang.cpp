// The bodies of `kiln/lang`, compiled once for `kiln::compiled`.
#include <kiln/ast/builder/builder-inl.hpp>
#include <kiln/ast/builder/functions-inl.hpp>
#include <kiln/ast/builder/handle-inl.hpp>
#include <kiln/ast/builder/shape-inl.hpp>
#include <kiln/lang/control/branch-inl.hpp>
#include <kiln/lang/control/loop-inl.hpp>
#include <kiln/lang/control/select-inl.hpp>
#include <kiln/lang/memory/arrays-inl.hpp>
#include <kiln/lang/memory/constant-inl.hpp>
#include <kiln/lang/memory/heap-inl.hpp>
#include <kiln/lang/threads/atomic-inl.hpp>
#include <kiln/lang/threads/positions-inl.hpp>
#include <kiln/lang/trace/print-inl.hpp>
#include <kiln/lang/trace/raw-inl.hpp>
#include <kiln/lang/values/record_constructor-inl.hpp>
