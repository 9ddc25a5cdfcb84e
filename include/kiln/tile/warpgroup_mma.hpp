// Products that a warpgroup starts, and that the tensor cores read from shared memory (`wgmma`).
#pragma once

#include <cstdint>
#include <string>

#include <kiln/lang/custom_operation.hpp>
#include <kiln/tile/fragment.hpp>
#include <kiln/tile/warpgroup.hpp>

namespace kiln {
namespace detail {
namespace ops {

// The CPU device reads the same `layout` bits as the hardware, beside an address of its own.
// `kiln_pin` keeps the compiler from moving a use of registers across the start or the wait.
inline constexpr Snippet wgmma_snippet{"wgmma",
                                       R"(
typedef unsigned long long kiln_Descriptor;
__device__ __forceinline__ kiln_Descriptor kiln_describe(const void* corner, int offset, unsigned long long layout) {
  return (layout & ~0xffffffffull) | ((kiln_shared_address(corner) >> 4 & 0x3fff) + (offset >> 4) + (unsigned)layout);
}
template <int Count> __device__ __forceinline__ void kiln_pin(float* words) {
#pragma unroll
  for (int k = 0; k < Count; ++k) asm volatile("" : "+f"(words[k]) :: "memory");
}
template <int Count> __device__ __forceinline__ void kiln_pin(void* words) {
#pragma unroll
  for (int k = 0; k < Count; ++k) asm volatile("" : "+r"(((unsigned*)words)[k]) :: "memory");
}
__device__ __forceinline__ void kiln_wgmma_start() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ __forceinline__ void kiln_wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int Pending> __device__ __forceinline__ void kiln_wgmma_wait() { asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(Pending) : "memory"); }
)",
                                       R"(
struct kiln_Descriptor { const char* start; unsigned long long layout; };
inline kiln_Descriptor kiln_describe(const void* corner, int offset, unsigned long long layout) { return {(const char*)corner + offset, layout}; }
template <int Count> inline void kiln_pin(void*) {}
inline void kiln_wgmma_start() {}
inline void kiln_wgmma_commit() {}
template <int Pending> inline void kiln_wgmma_wait() {}
template <class T> inline T kiln_truncated(T x) { return x; }
inline float kiln_truncated(float x) { return __builtin_bit_cast(float, __builtin_bit_cast(unsigned, x) & ~0x1fffu); }

template <class T, bool IsAcross, class C> inline void kiln_read_line(C* to, kiln_Descriptor tile, int line) {
  const int panel = 256 >> (tile.layout >> 62), next_panel = (tile.layout >> 16 & 0x3fff) << 4, next_rows = (tile.layout >> 32 & 0x3fff) << 4;
  for (int k = 0; k < 32 / sizeof(T); ++k) {
    const int row = IsAcross ? k : line, byte = (IsAcross ? line : k) * sizeof(T);
    const char* at = tile.start + row / 8 * next_rows + row % 8 * panel + (byte >= panel ? byte / panel * next_panel : 0) + (byte & (panel - 1));
    to[k] = kiln_truncated(*(const T*)kiln_swizzled(at, panel));
  }
}
template <class T, bool IsAcross, class C, int Depth> inline void kiln_read_rows(C (&rows)[2][Depth], kiln_Descriptor a) {
  for (int k = 0; k < 2; ++k) kiln_read_line<T, IsAcross>(rows[k], a, kiln_thread_rank() / 32 % 4 * 16 + 8 * k + kiln_lane() / 4);
}
template <class T, bool, class C, int Depth> inline void kiln_read_rows(C (&rows)[2][Depth], const T* a) {
  constexpr int word = Depth / 8;
  const auto* lanes = kiln_meet_lanes(a) + kiln_lane() / 4 * 4;
  for (int k = 0; k < 2 * Depth; ++k) rows[k / Depth][k % Depth] = kiln_truncated(lanes[k / word % 4][(k % Depth / (4 * word) * 2 + k / Depth) * word + k % word]);
  kiln_part_lanes();
}
template <class T, int Columns, bool AIsAcross, bool BIsAcross, class C, class A> inline void kiln_wgmma(C* c, A a, kiln_Descriptor b, bool adds) {
  constexpr int depth = 32 / sizeof(T);
  C rows[2][depth], column[depth];
  kiln_read_rows<T, AIsAcross>(rows, a);
  const int first = kiln_lane() % 4 * 2;
  for (int j = 0; j < Columns / 4; ++j) {
    kiln_read_line<T, BIsAcross>(column, b, j / 2 * 8 + first + j % 2);
    for (int i = 0; i < 2; ++i) {
      C& sum = c[j / 2 * 4 + 2 * i + j % 2];
      if (!adds) sum = 0;
      for (int k = 0; k < depth; ++k) sum += rows[i][k] * column[k];
    }
  }
}
)",
                                       {&shared_address_snippet, &meet_lanes_snippet}};

constexpr Operation of_wgmma(std::string_view spelling, Effects effects = effect::writes) {
  return since({90, 'a'}, "warpgroup_mma", spelling, wgmma_snippet, effects | effect::binds);
}

inline constexpr Operation describe_tile = of_wgmma("kiln_describe($*)", effect::reads);
inline constexpr Operation pin = of_wgmma("kiln_pin<$0>($1)");
inline constexpr Operation wgmma_start =
    of_wgmma("kiln_wgmma_start()", effect::writes | effect::converges);
inline constexpr Operation wgmma_commit = of_wgmma("kiln_wgmma_commit()");
inline constexpr Operation wgmma_wait = of_wgmma("kiln_wgmma_wait<$0>()");

}  // namespace ops

namespace types {
inline constexpr Type descriptor{.kind = Type::Kind::library,
                                 .name = "kiln_Descriptor",
                                 .size = 8,
                                 .alignment = 8,
                                 .definition = &ops::wgmma_snippet};
}  // namespace types

/// One step of a product. An operand "is across" if its depth runs down the rows of its tile.
struct WgmmaStep {
  const Type& factor;
  std::string_view ptx;
  int columns;
  bool a_is_held, a_is_across, b_is_across;

  /// The instruction names each register of the sum, so each shape has a text of its own.
  const Operation& operation() const {
    const std::string name = concat({"kiln_wgmma_", ptx, "_", columns, a_is_held ? "_r" : "_s",
                                     a_is_across ? "t" : "n", b_is_across ? "t" : "n"});
    const std::string head =
        concat({"inline void ", name, "(", factor.is_integer() ? "int" : "float", "* c, ",
                a_is_held ? concat({"const ", factor.name, "*"}) : "kiln_Descriptor",
                " a, kiln_Descriptor b, bool adds) {\n  "});
    return *add_custom_operation(
        ops::of_wgmma({}, a_is_held ? ops::waiting : effect::writes),
        {.spelling = concat({name, "($*)"}),
         .snippet_name = name,
         .cuda = concat({"__device__ __attribute__((always_inline)) ", head, assembly(), "\n}\n"}),
         .cpu = concat({head, "kiln_wgmma<", factor.name, ", ", columns, ", ", int{a_is_across},
                        ", ", int{b_is_across}, ">(c, a, b, adds);\n}\n"})});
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
    return Trace::current().apply(ops::describe_tile, types::descriptor, operands);
  }

 private:
  Var<T*> corner_;
  TileLayout layout_;
  bool is_across_;
};

template <Role R, class T>
void pin_registers(const Fragment<R, T>& fragment, SourceLocation where) {
  perform_on(ops::pin, where, fragment.size() * int{sizeof(T)} / 4, address_of(fragment[0]));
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
  const Operation& operation = WgmmaStep{type_of<T>, TensorCore<T>::ptx, c.columns(),
                                         a_is_held,  a_is_across,        right.is_across()}
                                   .operation();
  const Var<Sum*> sums = address_of(c[0]);
  pin_registers(c, where);
  perform_on(ops::wgmma_start, where);
  for (int step = 0; step < b.rows() / step_depth<T>; ++step) {
    const NodeId accumulates = step == 0 ? temporary_of(adds) : node_of(true);
    perform(operation, {temporary_of(sums), left(step), right.at_step(step), accumulates}, where);
  }
  perform_on(ops::wgmma_commit, where);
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
    return node_of(address_of(a[step * 4 * per_lane<Role::a, A>]));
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
  perform_on(ops::wgmma_wait, where, pending);
  pin_registers(c, where);
}

}  // namespace kiln
