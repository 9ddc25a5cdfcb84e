// Products that a warpgroup starts, and that the tensor cores read from shared memory (`wgmma`).
#pragma once

#include <cstdint>
#include <string>

#include <kiln/tile/fragment.hpp>
#include <kiln/tile/warpgroup.hpp>

namespace kiln {
namespace detail {

/// One step of a product. An operand "is across" if its depth runs down the rows of its tile.
struct WgmmaStep {
  const Type& factor;
  std::string_view ptx;
  int columns;
  bool a_is_held, a_is_across, b_is_across;

  /// The instruction names each register of the sum, so each shape has a text of its own.
  InlineCode code() const {
    const std::string name = concat({"kiln_wgmma_", ptx, "_", columns, a_is_held ? "_r" : "_s",
                                     a_is_across ? "t" : "n", b_is_across ? "t" : "n"});
    const std::string head =
        concat({"inline void ", name, "(", factor.is_integer() ? "int" : "float", "* c, ",
                a_is_held ? concat({"const ", factor.name, "*"}) : "kiln_Descriptor",
                " a, kiln_Descriptor b, bool adds) {\n  "});
    return {
        .spelling = concat({name, "($*)"}),
        .name = name,
        .cuda = concat({"__device__ __attribute__((always_inline)) ", head, assembly(), "\n}\n"}),
        .cpu = concat({head, "kiln_wgmma<", factor.name, ", ", columns, ", ", int{a_is_across},
                       ", ", int{b_is_across}, ">(c, a, b, adds);\n}\n"})};
  }

 private:
  std::string assembly() const {
    const bool is_integer = factor.is_integer();
    std::string sums, outputs, left, inputs;
    int next = 0;
    for (; next < columns / 2; ++next) {
      append_item(sums, {"%", next});
      append_item(outputs, {is_integer ? "\"+r\"(c[" : "\"+f\"(c[", next, "])"});
    }
    for (int word = 0; word < (a_is_held ? 4 : 1); ++word) {
      append_item(left, {"%", next++});
      append_item(inputs,
                  {a_is_held ? concat({"\"r\"(((const unsigned*)a)[", word, "])"}) : "\"l\"(a)"});
    }
    std::string flags = is_integer ? "" : ", 1, 1";  // Neither factor is negated.
    if (factor.size == 2 && !a_is_held) append(flags, {", ", int{a_is_across}});
    if (factor.size == 2) append(flags, {", ", int{b_is_across}});
    return concat({"asm volatile(\"{ .reg .pred adds; setp.ne.b32 adds, %",
                   next + 1,
                   ", 0; wgmma.mma_async.sync.aligned.m64n",
                   columns,
                   "k",
                   32 / factor.size,
                   is_integer ? ".s32." : ".f32.",
                   ptx,
                   ".",
                   ptx,
                   " {",
                   sums,
                   "}, ",
                   a_is_held ? concat({"{", left, "}"}) : left,
                   ", %",
                   next,
                   ", adds",
                   flags,
                   "; }\"\n    : ",
                   outputs,
                   "\n    : ",
                   inputs,
                   ", \"l\"(b), \"r\"(int(adds)));"});
  }
};

/// A tile whose rows are the lines of a factor, as the tensor cores find it.
template <class T>
class TileOperand {
 public:
  TileOperand(const SharedTile<T>& lines, const char* factor, SourceLocation where)
      : corner_(address_of(lines(0, 0))),
        layout_(TileAccess::layout(lines)),
        is_across_(TileAccess::is_transposed(lines)) {
    demand(!is_across_ || sizeof(T) == 2, where,
           {"for this type, warpgroup_mma needs the depth of ", factor,
            " to run along the rows of its tile. Give an a as it is stored, and store a b as n x k "
            "and give its transpose()"});
  }

  bool is_across() const { return is_across_; }

  NodeId at_step(int step) const {
    const int panel = layout_.panel_bytes(), next_panel = layout_.rows * panel;
    const int depth = step * step_depth<T>, bytes = depth * int{sizeof(T)};
    const int offset = is_across_ ? depth * panel : bytes / panel * next_panel + bytes % panel;
    const auto field = [](int value, unsigned at) {
      return static_cast<std::uint64_t>(value) << at;
    };
    const int swizzle = panel == 128 ? 1 : panel == 64 ? 2 : 3;
    const std::uint64_t bits = field(next_panel / chunk_bytes, 16) |
                               field(8 * panel / chunk_bytes, 32) | field(swizzle, 62);
    const NodeIds operands{temporary_of(corner_), node_of(offset), node_of(bits)};
    return Builder::current().apply(Op::describe_tile, types::descriptor, operands);
  }

 private:
  Var<T*> corner_;
  TileLayout layout_;
  bool is_across_;
};

template <FragmentRole R, class T>
void pin_registers(const Fragment<R, T>& fragment, SourceLocation where) {
  perform_on(Op::pin_registers, where, fragment.size() * int{sizeof(T)} / 4,
             address_of(fragment[0]));
}

/// `left(step)` gives the left factor of each step.
template <class Sum, class T>
void start_product(FragmentC<Sum>& c, bool a_is_held, bool a_is_across, Callback<NodeId(int)> left,
                   const SharedTile<T>& b, const Var<bool>& adds, SourceLocation where) {
  static_assert(!std::is_same_v<T, double>, "kiln: warpgroup_mma has no double. Use mma");
  const int unit = std::is_integral_v<T> && c.columns() > 24 ? 16 : 8;
  demand(c.rows() == 16 && c.columns() <= 256 && c.columns() % unit == 0, where,
         {"warpgroup_mma cannot add up in a fragment of ", describe_matrix(c.rows(), c.columns()),
          ". Each warp holds 16 rows, and a multiple of ", unit, " columns up to 256"});
  demand(b.rows() % step_depth<T> == 0, where,
         {"the depth of this product is ", b.rows(), ", but it must be a multiple of ",
          step_depth<T>});
  const TileOperand<T> right(b.transpose(), "b", where);
  const InlineCode code = WgmmaStep{type_of<T>(), TensorCore<T>::ptx, c.columns(),
                                    a_is_held,    a_is_across,        right.is_across()}
                              .code();
  const Var<Sum*> sums = address_of(c[0]);
  pin_registers(c, where);
  perform_on(Op::wgmma_start, where);
  for (int step = 0; step < b.rows() / step_depth<T>; ++step) {
    const NodeId accumulates = step == 0 ? temporary_of(adds) : node_of(true);
    const Builder builder = Builder::current(where);
    builder.perform(
        builder.apply(a_is_held ? Op::wgmma_from_registers : Op::wgmma, types::nothing,
                      {temporary_of(sums), left(step), right.at_step(step), accumulates}, code));
  }
  perform_on(Op::wgmma_commit, where);
}

}  // namespace detail

/// Starts `c += a * b`, or `c = a * b` unless it `adds`. `a` has 64 rows, and each warp's `c` gets
/// 16 of them. All threads of the warpgroup must call it, and `warpgroup_wait` before they use `c`
/// or change a factor.
template <class Sum, class A, class B>
void warpgroup_mma(FragmentC<Sum>& c, const SharedTile<A>& a, const SharedTile<B>& b,
                   const Var<bool>& adds = true,
                   detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  static_assert(check_factors<Sum, A, B>());
  require_product("warpgroup_mma", warpgroup_size / warp_size, c, a, b, where);
  const TileOperand<A> left(a, "a", where);
  start_product(
      c, false, left.is_across(), [&](int step) { return left.at_step(step); }, b, adds, where);
}

/// The same, where each warp holds its own 16 rows of `a`.
template <class Sum, class A, class B>
void warpgroup_mma(FragmentC<Sum>& c, const FragmentA<A>& a, const SharedTile<B>& b,
                   const Var<bool>& adds = true,
                   detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  static_assert(check_factors<Sum, A, B>());
  require_product("warpgroup_mma", 1, c, a, b, where);
  pin_registers(a, where);
  const auto left = [&](int step) {
    return node_of(address_of(a[step * 4 * per_lane<FragmentRole::a, A>]));
  };
  start_product(c, true, false, left, b, adds, where);
}

/// Waits until at most `pending` of the warpgroup's products are unfinished, oldest first. `c` is
/// the sum that may be used next.
template <class Sum>
void warpgroup_wait(FragmentC<Sum>& c, int pending = 0,
                    detail::SourceLocation where = detail::SourceLocation::current()) {
  using namespace detail;
  demand(pending >= 0 && pending <= 7, where,
         {"warpgroup_wait can leave 0 to 7 products unfinished, and not ", pending});
  perform_on(Op::wgmma_wait, where, pending);
  pin_registers(c, where);
}

}  // namespace kiln
