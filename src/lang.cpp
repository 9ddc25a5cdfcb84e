// The bodies of `kiln/lang`, compiled once for `kiln::compiled`.
#include <kiln/lang/atomic-inl.hpp>
#include <kiln/lang/branch-inl.hpp>
#include <kiln/lang/constant-inl.hpp>
#include <kiln/lang/function_calls-inl.hpp>
#include <kiln/lang/handle-inl.hpp>
#include <kiln/lang/heap-inl.hpp>
#include <kiln/lang/loop-inl.hpp>
#include <kiln/lang/memory-inl.hpp>
#include <kiln/lang/print-inl.hpp>
#include <kiln/lang/raw-inl.hpp>
#include <kiln/lang/record_constructor-inl.hpp>
#include <kiln/lang/select-inl.hpp>
#include <kiln/lang/span_parts-inl.hpp>
#include <kiln/lang/thread-inl.hpp>
#include <kiln/lang/trace-inl.hpp>
