// Reads hardware counters through CUPTI's range profiler, which is loaded at first use.
#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

#include <kiln/backend/cuda/cuda_backend.hpp>
#include <kiln/backend/cuda/toolkit_files.hpp>
#include <kiln/bench/report.hpp>
#include <kiln/core/undo.hpp>
#include <kiln/runtime/device/devices.hpp>

#if KILN_HAS_TOOLKIT && __has_include(<cupti_range_profiler.h>)
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#define KILN_HAS_CUPTI 1
#else
#define KILN_HAS_CUPTI 0
#endif

namespace kiln::bench::detail {

/// The counters cannot be read. The message says what the user can do about that.
struct KILN_EXPORT NoCounters : Error {
  using Error::Error;
};

/// For each kernel that a call launches, a value for each metric.
using MetricRows = std::vector<std::vector<double>>;

#if KILN_HAS_CUPTI

/// Calls a CUPTI function, which takes one struct. The last arguments set the fields of that
/// struct, `given`, and the result is the struct after the call.
#define KILN_CUPTI(function, Struct, ...)           \
  call<KILN_POINTER_TO(function)>(#function, [&] {  \
    Struct##_Params given{};                        \
    given.structSize = Struct##_Params_STRUCT_SIZE; \
    __VA_ARGS__;                                    \
    return given;                                   \
  }())

class RangeProfiler {
 public:
  RangeProfiler() {
    try {
      library_ = open_toolkit_library("libcupti", "CUPTI", "cuda-cupti");
    } catch (const CompileError& error) {
      fail<NoCounters>({error.what()});
    }
  }

  /// Calls `prepare` and then `work` once for each pass that the hardware needs.
  MetricRows collect(CudaBackend& gpu, std::vector<const char*> metrics, Callback<void()> prepare,
                     Callback<void()> work) {
    const std::lock_guard lock(mutex_);
    KILN_CUPTI(cuptiProfilerInitialize, CUpti_Profiler_Initialize);
    CUcontext context = nullptr;
    KILN_CALL_ON(gpu, cuCtxGetCurrent, &context);
    const Bytes available = available_counters(context);  // The host object refers to this.
    auto* const host = open_host(gpu, available);
    const Finally close_host([&] {
      release_quietly([&] {
        KILN_CUPTI(cuptiProfilerHostDeinitialize, CUpti_Profiler_Host_Deinitialize,
                   given.pHostObject = host);
      });
    });
    const Bytes data = run_passes(context, configure(host, metrics), metrics, prepare, work);

    MetricRows rows(
        KILN_CUPTI(cuptiRangeProfilerGetCounterDataInfo, CUpti_RangeProfiler_GetCounterDataInfo,
                   given.pCounterDataImage = data.data(), given.counterDataImageSize = data.size())
            .numTotalRanges);
    for (std::size_t k = 0; k < rows.size(); ++k) {
      rows[k].resize(metrics.size());
      KILN_CUPTI(cuptiProfilerHostEvaluateToGpuValues, CUpti_Profiler_Host_EvaluateToGpuValues,
                 given.pHostObject = host, given.pCounterDataImage = data.data(),
                 given.counterDataImageSize = data.size(), given.rangeIndex = k,
                 given.ppMetricNames = metrics.data(), given.numMetrics = metrics.size(),
                 given.pMetricValues = rows[k].data());
    }
    return rows;
  }

 private:
  using Bytes = std::vector<std::uint8_t>;

  static constexpr std::uint32_t most_kernels = 256;

  template <class Function, class Parameters>
  Parameters call(const char* name, Parameters parameters) const {
    Function function = nullptr;
    library_.bind<NoCounters>(&function, name,
                              "CUPTI is too old. Install that of CUDA 12.6 or later");
    const CUptiResult status = function(&parameters);
    if (status == CUPTI_SUCCESS) return parameters;
    if (status == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES) {
      fail<NoCounters>(
          {"this user may not read them. Run as root, give a container CAP_SYS_ADMIN, "
           "or load the driver with NVreg_RestrictProfilingToAdminUsers=0"});
    }
    KILN_POINTER_TO(cuptiGetResultString) describe_status = nullptr;
    library_.bind<NoCounters>(&describe_status, "cuptiGetResultString", "this is not CUPTI");
    const char* text = "an unknown error";
    describe_status(status, &text);
    fail<NoCounters>({name, " gave ", text,
                      ". Stop any other profiler or sanitizer that uses this GPU, "
                      "and check that Nsight Compute works on it"});
  }

  Bytes available_counters(CUcontext context) const {
    Bytes available;
    const auto ask = [&] {
      return KILN_CUPTI(cuptiProfilerGetCounterAvailability, CUpti_Profiler_GetCounterAvailability,
                        given.ctx = context, given.counterAvailabilityImageSize = available.size(),
                        given.pCounterAvailabilityImage = available.data());
    };
    available.resize(ask().counterAvailabilityImageSize);
    ask();
    return available;
  }

  CUpti_Profiler_Host_Object* open_host(const CudaBackend& gpu, const Bytes& available) const {
    const char* const chip = KILN_CUPTI(cuptiDeviceGetChipName, CUpti_Device_GetChipName,
                                        given.deviceIndex = static_cast<std::size_t>(gpu.device()))
                                 .pChipName;
    return KILN_CUPTI(cuptiProfilerHostInitialize, CUpti_Profiler_Host_Initialize,
                      given.profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER,
                      given.pChipName = chip, given.pCounterAvailabilityImage = available.data())
        .pHostObject;
  }

  Bytes configure(CUpti_Profiler_Host_Object* host, std::vector<const char*>& metrics) const {
    KILN_CUPTI(cuptiProfilerHostConfigAddMetrics, CUpti_Profiler_Host_ConfigAddMetrics,
               given.pHostObject = host, given.ppMetricNames = metrics.data(),
               given.numMetrics = metrics.size());
    Bytes config(KILN_CUPTI(cuptiProfilerHostGetConfigImageSize,
                            CUpti_Profiler_Host_GetConfigImageSize, given.pHostObject = host)
                     .configImageSize);
    KILN_CUPTI(cuptiProfilerHostGetConfigImage, CUpti_Profiler_Host_GetConfigImage,
               given.pHostObject = host, given.configImageSize = config.size(),
               given.pConfigImage = config.data());
    return config;
  }

  Bytes run_passes(CUcontext context, const Bytes& config, std::vector<const char*>& metrics,
                   Callback<void()> prepare, Callback<void()> work) const {
    auto* const profiler =
        KILN_CUPTI(cuptiRangeProfilerEnable, CUpti_RangeProfiler_Enable, given.ctx = context)
            .pRangeProfilerObject;
#define KILN_PROFILER(name, Struct, ...)                             \
  KILN_CUPTI(cuptiRangeProfiler##name, CUpti_RangeProfiler_##Struct, \
             given.pRangeProfilerObject = profiler;                  \
             __VA_ARGS__)
    const Finally disable([&] { release_quietly([&] { KILN_PROFILER(Disable, Disable); }); });

    Bytes data(KILN_PROFILER(GetCounterDataSize, GetCounterDataSize,
                             given.pMetricNames = metrics.data(), given.numMetrics = metrics.size(),
                             given.maxNumOfRanges = most_kernels,
                             given.maxNumRangeTreeNodes = most_kernels)
                   .counterDataSize);
    KILN_PROFILER(CounterDataImageInitialize, CounterDataImage_Initialize,
                  given.counterDataSize = data.size(), given.pCounterData = data.data());
    KILN_PROFILER(SetConfig, SetConfig, given.configSize = config.size(),
                  given.pConfig = config.data(), given.counterDataImageSize = data.size(),
                  given.pCounterDataImage = data.data(), given.range = CUPTI_AutoRange,
                  given.replayMode = CUPTI_UserReplay, given.maxRangesPerPass = most_kernels,
                  given.numNestingLevels = 1, given.minNestingLevel = 1,
                  given.targetNestingLevel = 1);
    for (bool is_done = false; !is_done;) {
      prepare();
      KILN_PROFILER(Start, Start);
      {
        const Undo stop([&] { KILN_PROFILER(Stop, Stop); });
        work();
      }
      is_done = KILN_PROFILER(Stop, Stop).isAllPassSubmitted != 0;
    }
    KILN_PROFILER(DecodeData, DecodeData);
#undef KILN_PROFILER
    return data;
  }

  SharedLibrary library_;
  std::mutex mutex_;
};

#undef KILN_CUPTI

#else

class RangeProfiler {
 public:
  MetricRows collect(CudaBackend& /*gpu*/, const std::vector<const char*>& /*metrics*/,
                     Callback<void()> /*prepare*/, Callback<void()> /*work*/) {
    fail<NoCounters>(
        {"this program was built without cupti_range_profiler.h. Install the cuda-cupti "
         "package of CUDA 12.6 or later, and put its headers on the include path"});
  }
};

#endif

}  // namespace kiln::bench::detail
