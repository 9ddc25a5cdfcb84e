// Valid CUDA C++ links on both devices. On the CPU device, the tests put each kernel through NVRTC
// too.
#include <numeric>

#include <kiln/link.hpp>

#include "support/lines.hpp"
#include "support/programs.hpp"
#include "support/testing.hpp"

using namespace kiln;
using namespace testing;

namespace {

Linkable cuda(std::string_view source, LinkOptions options = {}) {
  return Linkable::from_memory(CodeKind::cu, source, std::move(options));
}

/// Each thread replaces one of `values` by `f` of it.
Ints mapped(const Linkable& code, const Ints& values, const KernelOptions& options = {}) {
  const auto f = external_function<int(int)>("f", {code});
  return run(
      values, [&](auto a) { a[global_id()] = f(a[global_id()]); }, {1, std::ssize(values)},
      options);
}

/// Checks each of `claims`, in device code in which `one` is 1.
void check_claims(const std::string& globals, const Words& claims) {
  std::string source = globals + "\nextern \"C\" __device__ int f(int one) {\n";
  for (std::size_t k = 0; k < claims.size(); ++k)
    source += "if (!(" + claims[k] + ")) return " + std::to_string(k) + ";\n";
  const int first_false = mapped(cuda(source + "return -1; }"), {1})[0];
  CHECK((first_false < 0 ? "" : claims.at(static_cast<std::size_t>(first_false))) == "");
}

}  // namespace

TEST_CASE("linked code can use CUDA's names for its own functions, members and parameters") {
  check_claims(
      R"(
    namespace my {
    __device__ float rsqrt(float x) { return x + 1; }
    template <class T> __device__ T rsqrtf(const T& x, int more) { return x + more; }
    struct Shape { int threadIdx, blockIdx, blockDim, gridDim, warpSize; };
    __device__ int area(int blockDim, int gridDim) { return blockDim * gridDim; }
    }
    #ifndef __CUDACC__  // As in the CUDA samples' helper_math.h.
    inline float rsqrtf(float x) { return 1 / sqrtf(x); }
    inline int min(int a, int b) { return a < b ? a : b; }
    #endif)",
      {"my::rsqrt(one) == 2", "my::rsqrtf(one, 2) == 3", "my::Shape{1, 2, 3}.blockDim == 3",
       "my::area(2, 3) == 6", "fabsf(::rsqrtf(4.0f * one) - 0.5f) < 1e-6f",
       "sizeof(rsqrt(4.0f)) == 4 && rsqrt(4.0 * one) == 0.5", "min(one, 2) == 1",
       "dim3(blockDim).x == 1 && uint3(::threadIdx).y == 0"});
}

TEST_CASE("the macros of linked code do not reach kiln's own") {
  const Linkable code = cuda(R"(
    #define A 2
    #define W 3
    #define value 4
    extern "C" __device__ T f(T x) { return x * A * W * value * R * x1; })",
                             {.defines = {"T=int", "R=5", "x1"}});
  CHECK(mapped(code, {1}) == Ints{120});
}

TEST_CASE("linked code can include the toolkit's headers and the usual standard ones") {
  std::string includes;
  for (const char* header : {"cuda_runtime.h",
                             "cuda.h",
                             "cuda_runtime_api.h",
                             "device_launch_parameters.h",
                             "cuda_fp16.h",
                             "cuda_bf16.h",
                             "cuComplex.h",
                             "curand_kernel.h",
                             "algorithm",
                             "math_constants.h",
                             "cuda/std/limits",
                             "array",
                             "bit",
                             "cassert",
                             "climits",
                             "cmath",
                             "concepts",
                             "cstdio",
                             "cstdlib",
                             "cstring",
                             "limits",
                             "tuple",
                             "type_traits",
                             "utility"}) {
    includes += std::string("#include <") + header + ">\n";
  }
  check_claims(includes,
               {"make_float2(one, 2).y == 2 && threadIdx.x == 0",
                "__half2float(__float2half(one + 0.5f)) == 1.5f",
                "cuCabsf(make_cuFloatComplex(3, 4 * one)) == 5", "CUDART_INF_F > 1e38f",
                "std::clamp(5 * one, 0, 3) == 3", "std::numeric_limits<int>::max() == INT_MAX",
                "std::is_same_v<std::int32_t, int>", "std::get<1>(std::make_tuple(1, 2)) == 2",
                "std::isfinite(std::atan2(one, M_SQRT2))"});
}

TEST_CASE("CUDA's intrinsics give the same on both devices") {
  check_claims(
      "__device__ unsigned counter = 2;",
      {"__brev(one) == 0x80000000", "__clzll(one) == 63", "__ffsll(one * 8ll) == 4",
       "__umulhi(~0u, 4 * one) == 3", "__mul64hi(-one, 5) == -1",
       "__mul24(0xffffff, 2 * one) == -2", "__sad(-one, 4, 10) == 15",
       "__byte_perm(0x33221100, 0x77665544, 0x7401 * one) == 0x77440011",
       "__funnelshift_l(0x80000000, one, 33) == 3", "__float2int_rn(2.5f * one) == 2",
       "__float2int_rd(-0.5f * one) == -1", "__float2uint_rz(-5.0f * one) == 0",
       "__double2ll_ru(1e30 * one) == 0x7fffffffffffffff",
       "__hiloint2double(__double2hiint(0.1 * one), __double2loint(0.1)) == 0.1",
       "__fadd_rn(__fmul_rn(4097.0f * one, 4097.0f), -16785408.0f) == 0",
       "sinpif(one) == 0 && cospi(1.0 * one) == -1 && cospif(0.5f * one) == 0",
       "fabsf(__expf(one) - 2.71828f) + fabsf(__powf(2, one) - 2) < 1e-4f",
       "atomicInc(&counter, 2) == 2 && atomicDec_block(&counter, 7) == 0 && counter == 7"});
}

TEST_CASE("linked code has 128-bit integers") {
  check_claims("", {"((unsigned __int128)one << 100) / (one + 2) >> 98 == 1"});
}

TEST_CASE("flags reach NVRTC") {
  const auto compile = [](const Words& flags) {
    const auto f = external_function<int()>("f", {cuda(R"(
      static_assert(__cplusplus == 201703L, "not C++17");
      extern "C" __device__ int f() { return 1; })",
                                                       {.nvrtc_flags = flags})});
    kernel([&](Span<int> x) { x[0] = f(); }).compile(Arch{90});
  };
  const CaughtWarnings warnings;
  compile({"--std=c++17"});
  CHECK(warnings.all == Words{});
  check_throws<CompileError>([&] { compile({}); }, {"not C++17"});
  check_throws<CompileError>([&] { compile({"--nonsense"}); },
                             {"cuda_source_test.cpp:", "--nonsense"});
}

TEST_CASE("linked code can use warp operations and tiles") {
  const Linkable code = cuda(R"(
    #include <cooperative_groups.h>
    namespace cg = cooperative_groups;
    extern "C" __device__ int f(int x) {
      const auto pair = cg::tiled_partition<2>(cg::this_thread_block());
      double total = x;
      for (int step = 16; step > 0; step /= 2) total += __shfl_xor_sync(~0u, total, step);
      return int(total) + 1000 * pair.shfl(x, 1) + __popc(__ballot_sync(~0u, x < 3)) - threadIdx.x;
    })");
  Ints values(32), expected;
  std::iota(values.begin(), values.end(), 0);
  for (const int x : values) expected.push_back(496 + 1000 * (x | 1) + 3 - x);
  CHECK(mapped(code, values) == expected);
  CHECK(mapped(code, values, {.debug = true}) == expected);
}

TEST_CASE("shared memory can be declared in every way, and is apart from the kernel's own") {
  const auto f = external_function<int(int)>("f", {cuda(R"(
    extern __shared__ __align__(16) int everywhere[];
    template <class T> __device__ T* rows() {
      extern __shared__ T pairs [ ][2];
      return pairs[1];
    }
    extern "C" __device__ int f(int x) {
      static __shared__ int first;
      __shared__ volatile int cells[2][2];
      extern __shared__ int here[];
      if (threadIdx.x == 0) first = x;
      cells[1][threadIdx.x] = 10 * x;
      here[2 + threadIdx.x] = 100 * x;
      __syncthreads();
      return first + cells[1][1] + everywhere[2] + rows<int>()[1];
    })")});
  const auto body = [&](Span<int> a) {
    auto own = shared<int>(4);
    auto lent = dynamic_shared<int>();
    const auto i = global_id();
    own[2 + i] = 7;
    a[i] = f(a[i]);
    a[2 + i] = own[2 + i] + lent[2 + i];
    if_(i == 0, [&] { a[4] = cast<int>(lent.size()); });
  };
  for (const bool sanitizes : {false, !Device::current().is_gpu()}) {
    CHECK(run({1, 2, 0, 0, 0}, body, {.grid = 1, .block = 2, .shared_bytes = 20},
              {.sanitize = sanitizes}) == Ints{321, 321, 107, 207, 5});
  }
}

TEST_CASE("shared memory can be aligned, declared twice, and declared several at a time") {
  const Linkable code = cuda(R"(
    extern __shared__ int twice[];
    namespace my { extern __shared__ int again[]; }
    __device__ int braces() { return '{' + "{\"{"[0] + 1'000; }
    extern __shared__ int twice[];
    namespace my { extern __shared__ int other[], again[]; }
    __device__ int first() { extern __shared__ int a[]; return a[0]; }
    extern "C" __device__ int f(int x) {
      __shared__ char odd[1];
      __shared__ alignas(128) char wide[3];
      alignas(sizeof(int) * 16) static __shared__ char wider[3];
    #ifdef __CUDA_ARCH__  // NVRTC takes alignas only in front of extern.
      alignas(16) extern __shared__ char bytes[];
    #else
      extern __shared__ alignas(16) char bytes[];
    #endif
      extern __shared__ int a[], pairs[][2], b[];
      const volatile size_t places[] = {(size_t)odd, (size_t)wide, (size_t)wider};
      a[0] = x;
      return places[1] % 128 + places[2] % 64 + bytes[0] + pairs[0][0] + b[0] + twice[0] +
             my::again[0] + my::other[0] + first();
    })");
  const auto f = external_function<int(int)>("f", {code});
  CHECK(run({3}, [&](auto a) { a[0] = f(a[0]); }, {.grid = 1, .block = 1, .shared_bytes = 8}) ==
        Ints{21});
}

TEST_CASE("shared memory is found after a raw string, and in scopes that reopen" * needs_cpu()) {
  const Linkable code = cuda(R"code(
    __device__ const char* text = R"x(")" {)x"; __shared__ int cell[1];
    namespace my
    {
    extern __shared__ int again[];
    }
    namespace my
    {
    extern __shared__ int again[];
    }
    extern "C" { extern __shared__ int twice[]; }
    extern "C" { extern __shared__ int twice[]; }
    extern "C" __device__ int f(int x) {
      cell[0] = twice[0] = x;
      return cell[0] + my::again[0];
    })code");
  const auto f = external_function<int(int)>("f", {code});
  CHECK(run({3}, [&](auto a) { a[0] = f(a[0]); }, {.grid = 1, .block = 1, .shared_bytes = 4}) ==
        Ints{6});
}

TEST_CASE("blocks of a cluster never share linked code's shared memory" * needs_cpu()) {
  const auto in_cluster = [](const std::string& declaration) {
    const auto f = external_function<int()>("f", {cuda(declaration + R"(
      extern "C" __device__ int f() {
        cell[0] = blockIdx.x;
        __syncthreads();
        return cell[0];
      })")});
    return run({7, 7}, [&](auto a) { a[global_id()] = f(); },
               {.grid = 2, .block = 1, .shared_bytes = 4}, {.cluster = 2});
  };
  CHECK(in_cluster("extern __shared__ int cell[];") == Ints{0, 1});
  check_throws<CompileError>([&] { in_cluster("__shared__ int cell[1];"); },
                             {"static __shared__", ".cluster", "Use extern __shared__"});
}

TEST_CASE("linked code can have a large stack frame" * needs_cpu()) {
  const Linkable code = cuda(R"(
    extern "C" __device__ int f(int x) {
      volatile int cells[125000];
      for (int i = 0; i < 125000; ++i) cells[i] = x;
      __syncthreads();
      int total = 0;
      for (int i = 0; i < 125000; ++i) total += cells[i];
      return total;
    })");
  CHECK(mapped(code, {1, 2}) == Ints{125000, 250000});
}

TEST_CASE("linked code has all of static shared memory and constant memory to itself") {
  const auto f = external_function<int(int)>("f", {cuda(R"(
    __constant__ int table[16 * 1024] = {5, 6};
    extern "C" __device__ int f(int k) {
      __shared__ volatile int cells[12 * 1024];
      cells[k] = table[k];
      return cells[k];
    })")});
  Ints steps(1000);
  std::iota(steps.begin(), steps.end(), 100);
  CHECK(run({1, 0}, [&](auto a) {
          const auto table = constant(steps);
          auto own = shared<int>(1000);
          own[a[0]] = table[a[0]];
          a[1] = f(a[0]);
          a[0] = own[a[1] - 5];
        }) == Ints{101, 6});
}

TEST_CASE("each module has its own static variables") {
  const auto counting_from = [](const std::string& start) {
    return cuda(R"(
      __device__ inline int& count() { static int calls = START; return calls; }
      extern "C" __device__ int f(int) { return ++count(); })",
                {.defines = {"START=" + start}});
  };
  CHECK(mapped(counting_from("10"), {0}) == Ints{11});
  CHECK(mapped(counting_from("20"), {0}) == Ints{21});
}

TEST_CASE("on the CPU device, a file can hold host code that uses the C++ library" * needs_cpu()) {
  const WithoutCrossCheck nvrtc_takes_no_host_code;
  CHECK(mapped(cuda(R"(
    #include <algorithm>
    #include <iostream>
    using namespace std;
    void check(int x) { if (x < 0) { cerr << x; throw x; } }
    extern "C" __device__ int f(int x) { return max(x, 3); })"),
               {1, 4}) == Ints{3, 4});
}
