// Small vectors and matrices, the same on the host and in kernels.
#pragma once

#include <kiln/kiln.hpp>
#include <kiln/linalg/algebra.hpp>
#include <kiln/linalg/elimination.hpp>
#include <kiln/linalg/lanewise.hpp>
#include <kiln/linalg/mat.hpp>
#include <kiln/linalg/svd.hpp>
#include <kiln/linalg/vectors.hpp>

#undef KILN_ALGEBRA_FUNCTION
#undef KILN_LINALG_FUNCTION
#undef KILN_HOST_AND_KERNEL_OVERLOADS
#undef KILN_OVERLOADS_4
#undef KILN_OVERLOADS_3
#undef KILN_OVERLOADS_2
#undef KILN_OVERLOADS_1
#undef KILN_LINALG_OVERLOAD
#undef KILN_EARLIER_OPERAND
#undef KILN_UNPARENTHESISE
