#pragma once

#include <memory>
#include <utility>

#include <kiln/ast/builder/trace.hpp>
#include <kiln/ast/trace_program.hpp>
#include <kiln/launch/arguments/captured_array.hpp>
#include <kiln/launch/kernel_variants.hpp>
#include <kiln/runtime/stream/tracing_stream.hpp>

namespace kiln::detail {

KILN_API std::shared_ptr<TracedKernel> trace_kernel(const KernelOptions& options,
                                                    SourceLocation where, Callback<void()> body) {
  check_options(options, where);
  Program program = trace_program(options.name, where, [&] {
    Trace& trace = Builder::current().trace();
    trace.program.cluster = options.cluster;
    trace_outside_capture(body);
    trace.name_parameters(0, options.arg_names);
  });
  warn_of_double_literals(program);
  return std::make_shared<TracedKernel>(std::move(program), options);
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

KILN_API CompiledKernel compile_kernel(TracedKernel& kernel, Arch arch) {
  const auto lowered = kernel.lower(Variant::fast, true);
  check_architecture(lowered->program, arch, kernel.label());
  const Compiler compiler = process_wide<Nvrtc>().compiler(arch, lowered->modes);
  return {lowered, arch, kernel.build(*lowered, compiler, arch)};
}

KILN_API CompiledKernel compile_kernel(TracedKernel& kernel, ArgumentList arguments) {
  return kernel
      .variant_for(current_device(), {.block = warp_size, .origin = {kernel.where()}}, arguments)
      .inspect();
}

KILN_API const std::string& label_of(const TracedKernel& kernel) { return kernel.label(); }
KILN_API const Program& program_of(const TracedKernel& kernel) { return kernel.program(); }
KILN_API bool is_reusable(const TracedKernel& kernel) {
  return !kernel.program().uses_other_arrays;
}

KILN_API void capture_array(const ViewRef& array, const Provenance& memory, SourceLocation where) {
  Trace& trace = Builder::current().trace();
  trace.note_used_array();
  Program& program = trace.program;
  const CapturedArray added{array.address(), array.bytes()};
  bool is_new = true;
  for (const CapturedArray& known : program.captured_arrays) is_new &= !(known == added);
  if (is_new) program.captured_arrays.push_back(added);

  if (!program.captured_memory) program.captured_memory = std::make_shared<CapturedMemory>();
  CapturedMemory& all = *program.captured_memory;
  for (const CapturedMemory::Entry& known : all.arrays) {
    if (known.address == added.address && known.memory == memory) return;
  }
  all.arrays.push_back({added.address, memory, where});
  if (Allocation* block = trace.allocation_of(array.data))
    all.kept.push_back(Buffer::share(*block, memory.space));
}

}  // namespace kiln::detail
