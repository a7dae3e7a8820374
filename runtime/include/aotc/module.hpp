// Kernels loaded on a device. Generated loaders wrap this with one typed call per kernel.
#pragma once

#include <string_view>

#include "aotc/device.hpp"
#include "aotc/passing.hpp"
#include "aotc/tables.hpp"

namespace aotc {

namespace detail {
struct ModuleState;
}

// One pointer per table argument: to a value's bytes, a View, an AnyTexture or a TextureView.
using Arguments = Span<const void*>;

// Where the value of an argument came from, if it is a param. Only a graph has use for it.
struct Varying {
  size_t argument;
  const AnyParam* param;
};

class Module {
 public:
  Module() = default;

  // Creates no pipeline, and succeeds even where the device cannot run a kernel.
  // The tables must live as long as `owner`, or for good if that is null. It has no default, so that a
  // loader of format 1, whose parameters this runtime would misplace, does not compile.
  static Result<Module> load(const Device& device, Span<tables::Kernel> kernels, std::shared_ptr<const void> owner);

  // Ok when the device can run some variant of the kernel; else the reason.
  Status check_support(std::string_view kernel) const;
  // Creates the pipeline of every variant that the device can run, and all else that a first launch would.
  Status compile() const;
  // The same, and then saves the pipeline cache.
  Status prepare() const;

  Status launch(size_t kernel, size_t variant, Arguments arguments, Span<Varying> varying = {}) const;
  // For a null argument that is a result: a new tensor of the shape that the others broadcast to.
  Result<View> allocate_result(size_t kernel, size_t variant, Arguments arguments, size_t argument) const;
  // Launches the first of `variants` that accepts the arguments' dtypes and formats.
  Status launch_any(size_t kernel, Span<size_t> variants, Arguments arguments, Span<Varying> varying = {}) const;

 private:
  std::shared_ptr<detail::ModuleState> state_;
};

tables::Target target_of(const Device& device);

// Whether the tensors and textures have this variant's dtypes, ranks and formats. Values are not read.
bool accepts(const tables::Variant& variant, Arguments arguments);
// "a: float64[2, 3], dst: rgba8 texture[4, 4]"
std::string describe(const tables::Variant& variant, Arguments arguments);
// The error for a request that no variant serves, listing those that were built.
Status no_variant(const tables::Kernel& kernel, const std::string& given);

}  // namespace aotc
