// The patterns that some versions of ptxas miscompile give the right values, and nothing else is
// guarded.
#include <kiln/algorithm.hpp>
#include <kiln/backend/cuda/nvrtc.hpp>
#include <kiln/core/os/threads.hpp>
#include <kiln/link.hpp>

#include "support/testing.hpp"

using namespace kiln;
using namespace testing;
using namespace std::string_literals;
using namespace kiln::detail::ptxas_fault;

namespace {

constexpr Arch sm_90{90};
constexpr unsigned all_faults = lost_negation | clamp_test | short_negation;

doctest::skip needs_fault(unsigned fault) {
  return {(detail::process_wide<detail::Nvrtc>().faults(sm_90) & fault) == 0};
}

/// Also checks that guarding again changes nothing.
bool is_guarded(std::string ptx, unsigned faults = all_faults) {
  const bool has_changed = detail::guard_ptx(ptx, faults);
  CHECK_MESSAGE(!detail::guard_ptx(ptx, faults), ptx);
  return has_changed;
}
bool is_guarded(const CompiledKernel& compiled) { return contains(compiled.ptx(), "%kiln_"); }

unsigned suspected_faults(const CompiledKernel& compiled) {
  return detail::suspected_faults(as_text(compiled.cubin()));
}

/// The instructions alone.
std::string machine_code(const CompiledKernel& compiled) {
  const std::string cubin = as_text(compiled.cubin());
  std::string code;
  detail::for_each_section(cubin, [&](std::string_view name, const Elf64_Shdr& section) {
    if (name.starts_with(".text")) code += cubin.substr(section.sh_offset, section.sh_size);
  });
  return code;
}

/// `int greatest(a, b, c)` in PTX, which first does `step` to `b`.
Linkable greatest_in_ptx(const std::string& step) {
  return Linkable::from_memory(CodeKind::ptx, R"(.version 8.0
.target sm_75
.address_size 64
.visible .func (.param .b32 r) greatest(.param .b32 x, .param .b32 y, .param .b32 z) {
  .reg .s32 a, b, c, n, m, result;
  ld.param.s32 a, [x]; ld.param.s32 b, [y]; ld.param.s32 c, [z];
  )" + step + R"( n, b; max.s32 m, a, n; max.s32 result, m, c;
  st.param.s32 [r], result; ret;
})");
}

Linkable greatest_in_cuda(const std::string& sign) {
  return Linkable::from_memory(
      CodeKind::cu,
      "extern \"C\" __device__ int greatest(int a, int b, int c) { return max(max(a, " + sign +
          "b), c); }");
}

Linkable greatest_in_lto_ir(bool negates) {
  const auto body = [&](Var<int> a, Var<int> b, Var<int> c) {
    return max(a, negates ? Var<int>(-b) : b, c);
  };
  const Arch arch = Device::current().is_gpu() ? Device::current().arch() : sm_90;
  return Linkable::from_memory(CodeKind::lto_ir,
                               export_function<int(int, int, int)>("greatest", body, arch).lto_ir);
}

auto calling(const Linkable& code) {
  const auto greatest = external_function<int(int, int, int)>("greatest", {code});
  return kernel([=](Span<int> x) { x[3] = greatest(x[0], x[1], x[2]); }, {.name = "k"});
}

}  // namespace

TEST_CASE("each fault belongs to its versions and architectures") {
  const auto ptxas_faults = [](int major, int minor, Arch arch) {
    return detail::ptxas_faults(major, minor, arch) ^ in_all_versions;
  };
  CHECK(ptxas_faults(12, 4, sm_90) == short_negation);
  CHECK(ptxas_faults(12, 6, sm_90) == all_faults);
  CHECK(ptxas_faults(13, 2, Arch{103}) == (all_faults | clamp_pairing));
  CHECK(ptxas_faults(13, 0, Arch{80}) == short_negation);
  CHECK(ptxas_faults(13, 0, Arch{120}) == (short_negation | clamp_pairing));
  CHECK(ptxas_faults(13, 3, Arch{100}) == (lost_negation | clamp_test | clamp_pairing));
  CHECK(ptxas_faults(13, 4, sm_90) == clamp_pairing);
  CHECK(ptxas_faults(13, 5, Arch{120}) == clamp_pairing);
  CHECK(ptxas_faults(13, 5, Arch{89}) == 0);
  check_contains(detail::process_wide<detail::Nvrtc>().compiler(sm_90, {}).identity,
                 {detail::ptx_guards_revision});
}

TEST_CASE("all that ptxas folds to a negation is guarded in a three-way maximum") {
  const std::string rest = "; max.s32 m, a, n; max.s32 r, m, c;";
  for (const char* negation :
       {"neg.s32 n, b", "sub.s32 n, 0, b", "mov.u32 z, 0; sub.s32 n, z, b", "mul.lo.s32 n, b, -1",
        "mul.lo.u32 n, b, 0xffffffff", "mad.lo.s32 n, b, -1, 0", "add.s32 t, b, d; sub.s32 n, d, t",
        "sub.s32 t, 5, b; add.s32 n, t, -5", "neg.s32 t, b; shl.b32 n, t, 2",
        "neg.s32 t, b; and.b32 n, t, -1", "neg.s32 t, b; mov.u32 z, 0; shr.s32 n, t, z",
        "neg.s32 t, b; st.local.u32 [p], t; ld.local.v2.u32 {u, n}, [q + 4]",
        "L: @!p neg.s32 n, /* ; */ b"}) {
    CAPTURE(std::string(negation));
    CHECK(is_guarded(negation + rest, lost_negation));
    CHECK(!is_guarded(negation + rest, clamp_test | short_negation));
  }
  for (const char* other :
       {"abs.s32 n, b", "not.b32 n, b", "sub.s32 n, d, b", "sub.s32 n, 5, b", "add.s32 n, b, -1",
        "neg.s32 t, b; and.b32 n, t, 7", "mov.u32 n, -2147483648", "// neg.s32 n, b;\n",
        "neg.s32 n, b; } .func f() {"}) {
    CAPTURE(std::string(other));
    CHECK(!is_guarded(other + rest));
  }
  CHECK(is_guarded("sub.u32 n, 0, b; min.u32 m, a, n; min.u32 r, m, c;"));
  CHECK(is_guarded("L: neg.s32 n, b; max.s32 m, m, n; @p bra L;"));
  CHECK(is_guarded("neg.s32 n, b; setp.gt.s32 p, a, n; selp.s32 m, a, n, p; max.s32 r, m, c;"));
  CHECK(is_guarded("neg.s32 n, b; max.s32 t, a, n; add.s32 m, t, 0; max.s32 r, m, c;"));
  CHECK(!is_guarded("neg.s32 n, b; max.s32 r, a, n;"));
  CHECK(!is_guarded("neg.s32 n, b; max.s32 m, a, n; min.s32 r, m, c;"));
}

TEST_CASE("a test of a clamp at 0 is guarded, and so is a negated short") {
  const std::string test = "; setp.eq.s32 p, n, b;";
  CHECK(is_guarded("min.s32 m, a, b; max.s32 n, m, 0" + test));
  CHECK(is_guarded("min.relu.s32 n, a, b" + test));
  CHECK(is_guarded("min.s32 m, a, b; setp.gt.s32 q, m, 0; selp.s32 n, m, 0, q" + test));
  CHECK(!is_guarded("min.s32 m, a, b; max.s32 n, m, 1" + test));
  CHECK(is_guarded("min.u16 n, a, b; setp.eq.s16 p, n, b;"));
  CHECK(is_guarded("max.s16 m, a, b; cvt.s32.s16 n, m" + test));
  CHECK(is_guarded("min.s16 m, a, 1; max.s16 n, m, 0;", clamp_pairing));
  CHECK(!is_guarded("min.s16 m, a, 9; max.s16 n, m, 1;", clamp_pairing));

  CHECK(is_guarded("neg.s16 n, a; cvt.s32.s16 r, n;"));
  CHECK(is_guarded("abs.s16 n, a; setp.lt.s16 p, n, b;"));
  CHECK(is_guarded("sub.s16 n, 0, a; shr.s16 r, n, 3;"));
  CHECK(is_guarded("mov.f32 f, 0f00000000; cvt.rzi.s16.f32 z, f; sub.s16 n, z, a;"));
  CHECK(!is_guarded("sub.s16 n, b, a; shr.s16 r, n, 3;"));
}

TEST_CASE("the faults of all versions are guarded, and code beside them is not") {
  const std::string half = "add.rn.f16 s, a, b; ld.global.u16 c, [q]; ";
  for (const std::string& ptx :
       {"abs.s32 m, a; neg.s32 n, m; setp.gt.s32 p, n, -5;"s,
        "abs.s64 m, a; mul.lo.s64 n, m, -1; setp.eq.s64 p, n, -1;"s,
        "abs.f32 m, a; setp.ge.f32 p, m, 0f00000000;"s,
        "mul.f32 m, a, a; setp.gt.f32 p, m, 0fBF800000;"s,
        "min.f32 m, a, 0f3F800000; max.f32 r, m, 0f00000000;"s,
        "mov.u16 k, 15360; mov.u16 z, 0; min.f16 m, a, k; max.f16 r, m, z;"s,
        "selp.f32 m, 0fBF800000, 0f00000000, p; cvt.rzi.u32.f32 r, m;"s,
        half + "selp.b16 r, c, a, p;"}) {
    CAPTURE(ptx);
    CHECK(is_guarded(ptx, in_all_versions));
  }
  for (const std::string& ptx : {"abs.s32 m, a; setp.gt.s32 p, m, 5;"s,
                                 "abs.s32 m, a; sub.s32 n, b, m; setp.gt.s32 p, n, -5;"s,
                                 "abs.f32 m, a; setp.gt.f32 p, m, 0f00000000;"s,
                                 "abs.f32 m, a; setp.ge.f32 p, m, 0f3F800000;"s,
                                 "max.f32 m, a, 0f00000000; min.f32 r, m, 0f3F800000;"s,
                                 "selp.f32 m, 0f3F800000, 0f00000000, p; cvt.rzi.u32.f32 r, m;"s,
                                 half + "selp.b16 r, c, s, p;"}) {
    CAPTURE(ptx);
    CHECK(!is_guarded(ptx, in_all_versions));
  }
}

TEST_CASE("a call's arguments are followed into a function, but not into the kernel") {
  const std::string call = "abs.s32 m, a; neg.s32 n, m; st.param.b32 [param0], n; } ";
  const std::string test = " f() { ld.param.u32 x, [f_param_0]; setp.gt.s32 p, x, -5;";
  CHECK(is_guarded(call + ".func" + test, negated_abs));
  CHECK(!is_guarded(call + ".entry" + test, negated_abs));
}

TEST_CASE("a guarded value can be compared with 0") {
  const std::string step =
      ".reg .pred p; abs.s32 m, b; neg.s32 m, m; setp.eq.s32 p, m, 0; @p trap; mov.s32";
  REQUIRE(is_guarded(step + " n, b;", negated_abs));
  CHECK(!machine_code(calling(greatest_in_ptx(step)).compile(sm_90)).empty());
}

TEST_CASE("exported PTX is not guarded a second time") {
  const auto body = [](Var<float> v) {
    return cast<unsigned>(select(v >= 3, -1.0f, 0.0f)) + cast<unsigned>(v);
  };
  const std::string ptx = export_function<unsigned(float)>("mask", body, Arch{80}).ptx;
  REQUIRE(contains(ptx, "%kiln_opaque"));
  CHECK(!is_guarded(ptx, ~0U));
}

TEST_CASE("two negated shorts do not share their facts once they are guarded") {
  CHECK(is_guarded("abs.s16 m, a; neg.s16 n, m; neg.s16 o, b; setp.gt.s16 p, o, -5;",
                   short_negation | negated_abs));
}

TEST_CASE("a guard keeps spaced predicates and constant expressions whole") {
  for (const std::string& predicate : {"@ p"s, "@ !p"s, "@! p"s, "@ ! p"s}) {
    CAPTURE(predicate);
    const std::string step = detail::concat(
        {".reg .pred p; .reg .s16 h; setp.eq.s32 p, a, 0; cvt.s16.s32 h, b; ", predicate,
         " sub.s16 h, 1 - 1, h; cvt.s32.s16 b, h; abs.s32 m, b; neg.s32 m, m; ", predicate,
         " setp.gt.s32 p, m, -1 - (2 | 4); @p trap; mov.s32"});
    std::string ptx = step + " n, b;";
    REQUIRE(detail::guard_ptx(ptx, short_negation | negated_abs));
    check_contains(ptx, {predicate + " cvt.u16.u32 h,", ", 1 - 1;",
                         predicate + " setp.gt.s32 p, %kiln_opaque1, -1 - (2 | 4);"});
    CHECK(!machine_code(calling(greatest_in_ptx(ptx + " mov.s32")).compile(sm_90)).empty());
  }
}

TEST_CASE("a literal is recognised however it is spelled") {
  const auto saturates = [](const std::string& one, const std::string& zero) {
    return is_guarded("min.f32 m, a, " + one + "; max.f32 r, m, " + zero + ";", saturation);
  };
  CHECK(saturates("1.0", "0.0"));
  CHECK(saturates("0f3f800000", "0F00000000"));
  CHECK(saturates("0D3ff0000000000000", "0e0"));
  CHECK(!saturates("0f3f800001", "0F00000000"));
  CHECK(is_guarded("mov.b16 k, 0x3c00; mov.b16 z, 0b0; min.f16 m, a, k; max.f16 r, m, z;",
                   saturation));
  CHECK(is_guarded("selp.f32 m, -1.0, 0.0, p; cvt.rzi.u32.f32 r, m;", unsigned_mask));
  CHECK(is_guarded("abs.f32 m, a; setp.gt.f32 p, m, 0Fbf800000;", nan_test));
  const std::string rest = "; max.s32 m, a, n; max.s32 r, m, c;";
  CHECK(is_guarded("neg.s32 t, b; and.b32 n, t, 0xffffffffU" + rest));
  CHECK(is_guarded("neg.s32 t, b; or.b32 n, t, 0x0" + rest));
  CHECK(!is_guarded("neg.s32 t, b; and.b32 n, t, 0xffff" + rest));
}

TEST_CASE("a fact passes along a long chain in linear time") {
  // Each copy stands before the one that feeds it, so a sweep would advance by one link.
  constexpr int links = 20000;
  std::string ptx = "setp.gt.s32 p, r0, -5;";
  for (int k = 0; k < links; ++k) detail::append(ptx, {"mov.s32 r", k, ", r", k + 1, ";"});
  detail::append(ptx, {"abs.s32 m, a; neg.s32 r", links, ", m;"});
  const double start = detail::steady_seconds();
  CHECK(detail::guard_ptx(ptx, negated_abs));
  CHECK(detail::steady_seconds() - start < 30);
}

TEST_CASE("the predicate of a 16-bit minimum shows in the machine code" * needs_fault(clamp_test)) {
  const auto is_suspected = [](const std::string& test) {
    const auto& nvrtc = detail::process_wide<detail::Nvrtc>();
    const detail::Nvrtc::Unit unguarded(
        nvrtc, nvrtc.compiler(sm_90, {}).command,
        R"(__global__ void k(const short* x, int* y) {
             asm("{ .reg .s16 c; .reg .s32 t; .reg .pred p; min.s16 c, %1, 0; cvt.s32.s16 t, c; )" +
            test + R"(; selp.b32 %0, 0, t, p; }" : "=r"(*y) : "h"(*x)); })");
    unguarded.require_success("the minimum");
    return (detail::suspected_faults(unguarded.cubin()) & clamp_test) != 0;
  };
  CHECK(is_suspected("setp.eq.s16 p, c, 0"));
  CHECK(!is_suspected("setp.eq.s16 p, c, -7"));
}

TEST_CASE("a negated abs is negative") {
  const auto body = [](auto x) {
    x[1] = abs(x[0]);
    x[0] = -abs(x[0]) > -5;
  };
  CHECK(run(Ints{3, 0}, [&](Span<int> x) { body(x); }) == Ints{1, 3});
  CHECK(run<Index>({3, 0}, [&](Span<Index> x) { body(x); }) == std::vector<Index>{1, 3});
}

TEST_CASE("a NaN is not at least 0, and min ignores it before a max") {
  const auto body = []<class T>(Span<T> x) {
    const Var<T> nan = x[0];
    x[0] = abs(nan) >= 0;
    x[1] = nan * nan > -1;
    x[2] = max(min(nan, T(1)), T(0));
  };
  const auto check = [&]<class T>(T nan) {
    CHECK(run<T>({nan, 7, 7}, [&](Span<T> x) { body(x); }) == std::vector<T>{0, 0, 1});
  };
  check(NAN);
  check(double{NAN});
  check(Half(NAN));
}

TEST_CASE("a choice of -1 saturates as an unsigned integer") {
  const auto body = [](Span<float> x) { x[0] = cast<unsigned>(select(x[0] >= 3, -1.0f, 0.0f)); };
  CHECK(run<float>({4}, body)[0] == 0);
}

TEST_CASE("no 16-bit minimum shares an instruction with a test or a clamp") {
  const auto body = [](Span<short> x) {
    const Var<short> zero = 0, least = min(x[0], zero);
    x[0] = select(least == 0, x[3], least);
    x[1] = clamp(x[1], zero, short{1});
    x[2] = min(x[2], short{-813});
  };
  CHECK(run<short>({-2, -4, -900, 7}, body) == std::vector<short>{-2, 0, -900, 7});
  CHECK((suspected_faults(kernel(body).compile(sm_90)) & (clamp_test | clamp_pairing)) == 0);
}

TEST_CASE("a select of 16-bit floats leaves its operands as they were") {
  const auto body = [](Span<Half> x) {
    const Var<Half> a = x[0], b = x[1], first = a + b, c = x[2], d = x[3];
    x[0] = min(d + select(b > a, c, b), first);
  };
  CHECK(run<Half>({1, 2, 10, 20}, body)[0] == 3);
}

TEST_CASE("a minus sign in a three-way maximum changes the machine code") {
  for (const KernelOptions& options : {KernelOptions{}, KernelOptions{.lineinfo = true}}) {
    const auto minus = kernel([](Span<int> x) { x[3] = max(x[0], -x[1], x[2]); }, options);
    const auto plain = kernel([](Span<int> x) { x[3] = max(x[0], x[1], x[2]); }, options);
    CHECK(machine_code(minus.compile(sm_90)) != machine_code(plain.compile(sm_90)));
    CHECK(!is_guarded(plain.compile(sm_90)));
    CHECK(!is_guarded(minus.compile(Arch{80})));
    CHECK(minus.compile(sm_90).resources().registers > 0);
  }
}

TEST_CASE("a minus sign changes the machine code of linked code") {
  const auto code = [](const Linkable& input) {
    return machine_code(calling(input).compile(sm_90));
  };
  CHECK(code(greatest_in_cuda("-")) != code(greatest_in_cuda("")));
  CHECK(code(greatest_in_ptx("neg.s32")) != code(greatest_in_ptx("mov.s32")));
  if (!Device::current().is_gpu())
    CHECK(code(greatest_in_lto_ir(true)) != code(greatest_in_lto_ir(false)));
}

TEST_CASE("a guarded kernel keeps the functions that only its PTX inputs call" *
          needs_fault(lost_negation)) {
  const auto relay = external_function<int(int)>(
      "relay", {greatest_in_cuda("-"), Linkable::from_memory(CodeKind::ptx, R"(.version 8.0
.target sm_75
.address_size 64
.extern .func (.param .b32 r) greatest(.param .b32 x, .param .b32 y, .param .b32 z);
.visible .func (.reg .b32 r) relay(.reg .b32 x) { call (r), greatest, (x, x, x); ret; })")});
  CHECK(is_guarded(kernel([&](Span<int> x) { x[0] = relay(x[0]); }).compile(sm_90)));
}

TEST_CASE("a guarded kernel is optimised, and gets no warning" * needs_fault(clamp_test)) {
  const CaughtWarnings warnings;
  const auto clamping_at = [](int low) {
    return kernel([=](Span<int> x) { x[2] = max(min(x[0], x[1]), low) == x[1]; }).compile(sm_90);
  };
  const CompiledKernel guarded = clamping_at(0);
  CHECK(is_guarded(guarded));
  CHECK((suspected_faults(guarded) & clamp_test) == 0);
  CHECK(machine_code(guarded).size() == machine_code(clamping_at(1)).size());
  CHECK(warnings.all.empty());
}

TEST_CASE("shorts are guarded only where they are negated" * needs_fault(short_negation)) {
  CHECK(is_guarded(kernel([](Span<unsigned short> u, Span<int> y) {
                     y[0] = bit_cast<short>(cast<unsigned short>(-u[0]));
                   }).compile(Arch{80})));
  const auto doubling = []<class T>(T /*type*/) {
    return machine_code(kernel([](Span<const T> x, Span<T> y) {
                          for (auto i : range(x.size())) y[i] = x[i] + x[i];
                        }).compile(sm_90));
  };
  CHECK(doubling(short{}) == doubling(std::uint16_t{}));
}

TEST_CASE("negated values keep their signs in minima and maxima") {
  const auto body = [](Span<int> x) {
    const auto flipped = device_function([](Var<int> a) { return -a; });
    const Var<int> a = x[0], b = x[1], c = x[2];
    x[3] = max(a, -b, c);
    x[4] = min(c, (a - a) - c, b * 0 + a);
    x[5] = max(c, flipped(x[5]), a);
    x[6] = cast<int>(min(cast<unsigned>(x[6]), -cast<unsigned>(b), cast<unsigned>(x[7])));
    for (auto k : range(8, cast<int>(x.size()))) x[7] = max(x[7], ~x[k] + 1);
  };
  CHECK(run({1, -9, 2, 0, 0, -7, 50, 60, 1, -70, 90, -80, 3}, body) ==
        Ints{1, -9, 2, 9, -2, 7, 9, 80, 1, -70, 90, -80, 3});

  Ints values(100000);
  for (std::size_t k = 0; k < values.size(); ++k) values[k] = 5 + static_cast<int>(k % 1000);
  CHECK(max(-to_device(values)).item() == -5);
}

TEST_CASE("linked code keeps its signs" * needs_gpu()) {
  for (const Linkable& code :
       {greatest_in_cuda("-"), greatest_in_ptx("neg.s32"), greatest_in_lto_ir(true)}) {
    auto x = to_device(Ints{1, -9, 2, 0});
    calling(code)({1, 1}, x);
    CHECK(to_host(x)[3] == 9);
  }
}

TEST_CASE("a test of a clamped int sees the clamp") {
  const auto test = [](Span<int> x) {
    const auto row = x.reshape(-1, 3)[thread_idx().x];
    row[2] = max(min(row[0], row[1]), 0) == row[1];
  };
  CHECK(run({-300, 0, 7, -1, -2, 7, 300, 255, 7, 3, 255, 7}, test, {1, 4}) ==
        Ints{-300, 0, 1, -1, -2, 0, 300, 255, 1, 3, 255, 0});
}

TEST_CASE("the least short is its own negative, however it was made") {
  const auto negate = [](Span<std::uint16_t> u) {
    u[1] = bit_cast<short>(cast<std::uint16_t>(-u[0])) < 0;
    u[2] = cast<short>(abs(bit_cast<short>(u[2]))) >> 15;
  };
  CHECK(run<std::uint16_t>({32768, 7, 32768}, negate) ==
        std::vector<std::uint16_t>{32768, 1, 65535});
}
