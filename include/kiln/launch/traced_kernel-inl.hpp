#pragma once

#include <memory>
#include <utility>

#include <kiln/ast/builder/trace.hpp>
#include <kiln/ast/trace_program.hpp>
#include <kiln/launch/code_reuse.hpp>
#include <kiln/launch/forms.hpp>
#include <kiln/launch/lint.hpp>
#include <kiln/runtime/stream/tracing_stream.hpp>

namespace kiln::detail {

inline std::shared_ptr<KernelCode> make_code(Program&& recorded, const KernelOptions& options) {
  finish_program(recorded);
  warn_of_double_literals(recorded);
  return std::make_shared<KernelCode>(std::move(recorded), options);
}

class CodeStore {
 public:
  std::shared_ptr<KernelCode> find(Program&& recorded, const KernelOptions& options) {
    if (!is_comparable(recorded)) return make_code(std::move(recorded), options);
    Key key{Fingerprint(recorded, options), {}};
    for (const Node& node : recorded.nodes) {
      if (node.is_host_number) key.numbers.push_back(node.bits());
    }
    return *known_.find_or_make(key, [&] { return make_code(std::move(recorded), options); });
  }

 private:
  struct Key {
    Fingerprint fingerprint;
    std::vector<std::uint64_t> numbers;

    bool operator==(const Key&) const = default;
    std::size_t hash() const { return hash_parts(fingerprint.hash(), hash_key(numbers)); }
  };

  Cache<Key, std::shared_ptr<KernelCode>, kept_kernels> known_;
};

KILN_API std::shared_ptr<CodeStore> make_code_store() { return std::make_shared<CodeStore>(); }

KILN_API CodeStore*& CodeReuse::current() {
  thread_local CodeStore* store = nullptr;
  return store;
}

KILN_API std::shared_ptr<TracedKernel> trace_kernel(const KernelOptions& options,
                                                    SourceLocation where, Tracing tracing,
                                                    Callback<void()> body) {
  check_options(options, where);
  const auto record = [&](CapturedValues& captures) {
    const PlanningScope real_work({});  // The lambda may make and read arrays of its own.
    Trace& trace = Builder::current().trace();
    trace.program.cluster = options.cluster;
    trace.captured_values = &captures;
    if (options.kind != nullptr) options.kind->start_trace();
    trace.numbers_may_vary = tracing == Tracing::each_call;
    trace_outside_capture(body);
    trace.name_parameters(0, options.arg_names);
  };
  auto kernel = std::make_shared<TracedKernel>();
  Program program = record_program(options.name, where, [&] {
    record(kernel->captures);
    kernel->has_used_arrays = TraceContext::innermost()->has_used_arrays();
  });

  const bool is_shared =
      tracing == Tracing::each_call || (tracing != Tracing::once && kernel->has_used_arrays);
  if ((is_shared || tracing == Tracing::once) && uses_bundles()) {
    kernel->recording.reset(new Recording{is_shared ? std::exchange(program, {}) : program, options,
                                          kernel->captures.borrowed(),
                                          is_shared ? nullptr : std::make_unique<GeneralCodes>()});
  }
  if (is_shared) {
    kernel->code = SharedCode::find(kernel->recording ? kernel->recording->program : program,
                                    options, kernel->captures);
  } else {
    refuse_stale_reads(StaleReadFinder::find(program), kernel->captures);
    CodeStore* const store = CodeReuse::current();
    kernel->code = store != nullptr ? store->find(std::move(program), options)
                                    : make_code(std::move(program), options);
  }
  if (settings::lints() && !kernel->code->is_linted.exchange(true)) Lint(where, record).run();
  return kernel;
}

KILN_API std::shared_ptr<const Recipe> make_recipe(void* body, void (*destroy)(void*),
                                                   const KernelOptions& options,
                                                   SourceLocation where) {
  return std::make_shared<const Recipe>(Recipe{{body, destroy}, options, where});
}

KILN_API std::size_t group_parts(std::size_t first, std::size_t argument,
                                 const std::vector<std::string>& names, bool is_compound) {
  Program& program = Builder::current().program();
  for (std::size_t k = first; k < program.kernel().parameters.size(); ++k) {
    Parameter& part = program.kernel().parameters[k];
    part.argument = argument;
    if (argument >= names.size() || names[argument].empty()) continue;
    program.variables[part.first].name =
        is_compound ? concat({names[argument], "_", k - first}) : names[argument];
  }
  return program.kernel().parameters.size();
}

/// `arguments` end with the captures, or are null.
inline CompiledKernel compile_code(const KernelCode& code, Arch arch, ArgumentList arguments) {
  if (Specializer* specializer = code.specializer()) {
    return compile_code(*specializer->code_for(arch, arguments), arch, arguments);
  }
  const Variant variant =
      arguments == nullptr ? Variant::fast : code.chooser().choose({.block = warp_size}, arguments);
  const auto lowered = code.lower(variant, true);
  check_architecture(lowered->program, arch, code.label());
  const auto compiler = [&] { return process_wide<Nvrtc>().compiler(arch, lowered->modes); };
  return {lowered, arch, code.build(*lowered, arch).compile(compiler)};
}

KILN_API CompiledKernel compile_kernel(const TracedKernel& kernel, Arch arch,
                                       ArgumentList arguments) {
  const auto compile = [&](ArgumentList all) { return compile_code(*kernel.code, arch, all); };
  return arguments == nullptr
             ? compile(nullptr)
             : kernel.captures.append_to(arguments, kernel.argument_count(), compile);
}

KILN_API CompiledKernel compile_kernel(const TracedKernel& kernel, ArgumentList arguments) {
  const Launch launch{.block = warp_size, .origin = {kernel.code->where()}};
  DeviceState& device = current_device();
  std::optional<CompiledKernel> compiled;
  launch_some_form(
      kernel, {}, launch.origin.where, [&](const TracedKernel& each, const Form& form) {
        return each.captures.append_to(arguments, each.argument_count(), [&](ArgumentList all) {
          Specializer* const specializer = each.code->specializer();
          const auto code =
              specializer != nullptr ? specializer->code_for(device, form, all) : each.code;
          const LoadedVariant* const variant = code->variant_for(device, form, launch, all);
          if (variant != nullptr) compiled = variant->inspect();
          return variant != nullptr;
        });
      });
  return *compiled;
}

KILN_API const std::string& label_of(const TracedKernel& kernel) { return kernel.code->label(); }
KILN_API const Program& program_of(const TracedKernel& kernel) { return kernel.code->program(); }
KILN_API std::size_t count_arguments(const TracedKernel& kernel) { return kernel.argument_count(); }
KILN_API bool is_reusable(const TracedKernel& kernel) { return !kernel.has_used_arrays; }

}  // namespace kiln::detail
