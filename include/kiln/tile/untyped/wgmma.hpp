// Products that a warpgroup starts, and that the tensor cores read from shared memory (`wgmma`).
#pragma once

#include <kiln/tile/untyped/fragment.hpp>

namespace kiln::detail::untyped {

inline constexpr int warpgroup_size = 128;
inline constexpr int widest_wgmma = 256;       ///< In columns of the sums.
inline constexpr int most_pending_wgmmas = 7;  ///< The groups that a wait can leave unfinished.

/// One instruction of a product. A factor is transposed if its depth runs down its tile's columns.
struct WgmmaStep {
  const Type& factor;
  int columns;
  bool a_is_in_registers, a_is_transposed, b_is_transposed;

  /// The instruction names each register of the sum, so each shape has a text of its own.
  InlineCode code() const {
    const std::string name =
        concat({"kiln_wgmma_", ptx_type(), "_", columns, a_is_in_registers ? "_r" : "_s",
                a_is_transposed ? "t" : "n", b_is_transposed ? "t" : "n"});
    const std::string head =
        concat({"inline void ", name, "(", factor.is_integer() ? "int" : "float", "* c, ",
                a_is_in_registers ? concat({"const ", factor.name, "*"}) : "kiln_Descriptor",
                " a, kiln_Descriptor b, bool adds) {\n  "});
    return {
        .spelling = concat({name, "($*)"}),
        .name = name,
        .cuda = concat({"__device__ __attribute__((always_inline)) ", head, assembly(), "\n}\n"}),
        .cpu = concat({head, "kiln_wgmma<", factor.name, ", ", columns, ", ", int{a_is_transposed},
                       ", ", int{b_is_transposed}, ">(c, a, b, adds);\n}\n"})};
  }

 private:
  std::string_view ptx_type() const {
    if (factor.is_integer()) return factor.is_signed() ? "s8" : "u8";
    if (is_fp8(factor)) return factor == types::e4m3 ? "e4m3" : "e5m2";
    return factor == types::f32 ? "tf32" : factor == types::f16 ? "f16" : "bf16";
  }

  std::string assembly() const {
    const bool is_integer = factor.is_integer();
    std::string sums, outputs, a, inputs;
    int next = 0;
    for (; next < columns / 2; ++next) {
      append_item(sums, {"%", next});
      append_item(outputs, {is_integer ? "\"+r\"(c[" : "\"+f\"(c[", next, "])"});
    }
    for (int word = 0; word < (a_is_in_registers ? 4 : 1); ++word) {
      append_item(a, {"%", next++});
      append_item(inputs, {a_is_in_registers ? concat({"\"r\"(((const unsigned*)a)[", word, "])"})
                                             : "\"l\"(a)"});
    }
    std::string ptx = concat({"wgmma.mma_async.sync.aligned.m64n", columns, "k", step_depth(factor),
                              is_integer ? ".s32." : ".f32.", ptx_type(), ".", ptx_type()});
    append(ptx, {" {", sums, "}, ", a_is_in_registers ? "{" + a + "}" : a, ", %", next, ", adds"});
    if (!is_integer) ptx += ", 1, 1";  // Neither factor is negated.
    if (factor.size == 2 && !a_is_in_registers) append(ptx, {", ", int{a_is_transposed}});
    if (factor.size == 2) append(ptx, {", ", int{b_is_transposed}});
    return concat({"asm volatile(\"{ .reg .pred adds; setp.ne.b32 adds, %", next + 1, ", 0; ", ptx,
                   "; }\"\n    : ", outputs, "\n    : ", inputs, ", \"l\"(b), \"r\"(int(adds)));"});
  }
};

/// Makes the matrix descriptors of a factor in shared memory. `lines` is a, or the transpose of b.
class TileOperand {
 public:
  TileOperand(const SharedTile& lines, const char* factor)
      : corner_(address_of(lines(0, 0))),
        layout_(lines.layout()),
        is_transposed_(lines.is_transposed()) {
    demand(!is_transposed_ || layout_.element_bytes == 2, {},
           {"for this type, warpgroup_mma needs the depth of ", factor,
            " to run along the rows of its tile. Give an a as it is stored, and store a b as n x k "
            "and give its transpose()"});
  }

  Value at_depth(int depth) const {
    const int panel = layout_.panel_bytes(), next_panel = layout_.rows * panel;
    const int bytes = depth * layout_.element_bytes;
    const int offset = is_transposed_ ? depth * panel : bytes / panel * next_panel + bytes % panel;
    const auto field = [](int value, int at) { return static_cast<std::uint64_t>(value) << at; };
    const int swizzle = panel == 128 ? 1 : panel == 64 ? 2 : 3;
    const std::uint64_t bits = field(next_panel / chunk_bytes, 16) |
                               field(8 * panel / chunk_bytes, 32) | field(swizzle, 62);
    return apply(Op::describe_tile, types::descriptor, {corner_, offset, bits});
  }

 private:
  Value corner_;
  TileLayout layout_;
  bool is_transposed_;
};

/// Keeps the compiler from moving reads and writes of the fragment across this point.
inline void pin_registers(const Fragment& fragment) {
  perform(Op::pin_registers,
          {fragment.size() * size_of(fragment.type()) / 4, address_of(fragment[0])});
}

/// `op` says whether a is in registers, and `a_at(depth)` gives its part for each instruction.
inline void start_product(Op op, const Fragment& c, Callback<Value(int)> a_at, bool a_is_transposed,
                          const SharedTile& b, const Value& adds) {
  const int unit = b.type().is_integer() && c.columns() > 24 ? 16 : 8, step = step_depth(b.type());
  demand(c.rows() == 16 && c.columns() <= widest_wgmma && c.columns() % unit == 0, {},
         {"warpgroup_mma cannot add up in a fragment of ", describe_matrix(c.rows(), c.columns()),
          ". Each warp holds 16 rows, and a multiple of ", unit, " columns up to ", widest_wgmma});
  demand(b.rows() % step == 0, {},
         {"the depth of this product is ", b.rows(), ", but it must be a multiple of ", step});
  const TileOperand right(b.transpose(), "b");
  const WgmmaStep instruction{b.type(), c.columns(), op == Op::wgmma_from_registers,
                              a_is_transposed, !b.is_transposed()};
  const InlineCode code = instruction.code();
  const Value sums = address_of(c[0]);
  pin_registers(c);
  perform(Op::wgmma_start);
  const Builder builder = Builder::current();
  for (int depth = 0; depth < b.rows(); depth += step) {
    const NodeIds operands =
        nodes_of({sums, a_at(depth), right.at_depth(depth), depth == 0 ? adds : Value(true)});
    builder.perform(builder.apply(op, types::nothing, operands, code));
  }
  perform(Op::wgmma_commit);
}

inline void warpgroup_mma(const Fragment& c, const SharedTile& a, const SharedTile& b,
                          const Value& adds = true, SourceLocation where = {}) {
  require_product("warpgroup_mma", warpgroup_size / warp_size, c, a, b, where);
  const TileOperand left(a, "a");
  const auto a_at = [&](int depth) { return left.at_depth(depth); };
  start_product(Op::wgmma, c, a_at, a.is_transposed(), b, adds);
}

inline void warpgroup_mma(const Fragment& c, const Fragment& a, const SharedTile& b,
                          const Value& adds = true, SourceLocation where = {}) {
  require_product("warpgroup_mma", 1, c, a, b, where);
  pin_registers(a);
  const auto a_at = [&](int depth) { return address_of(a[depth * 16 / warp_size]); };
  start_product(Op::wgmma_from_registers, c, a_at, false, b, adds);
}

inline void warpgroup_wait(const Fragment& c, int pending = 0, SourceLocation where = {}) {
  demand(pending >= 0 && pending <= most_pending_wgmmas, where,
         {"warpgroup_wait can leave 0 to ", most_pending_wgmmas, " products unfinished, and not ",
          pending});
  perform(Op::wgmma_wait, {pending});
  pin_registers(c);
}

}  // namespace kiln::detail::untyped
