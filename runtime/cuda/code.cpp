#include "code.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace aotc::cuda {
namespace {

using tables::CudaImage;

struct PtxVersion {
  int major = 0, minor = 0;

  // The CUDA release that introduced it. PTX 8.5 served both 12.5 and 12.6.
  int first_driver() const { return 1000 * (major + 4) + 10 * (minor + (major == 8 && minor > 5)); }
};

// All of a program's images come from one compiler, so its PTX dates the cubins too.
PtxVersion ptx_version(const tables::Program& program) {
  for (const CudaImage& image : program.images) {
    const char* line = image.is_cubin ? nullptr : std::strstr(static_cast<const char*>(image.code), "\n.version ");
    if (!line) continue;
    char* rest = nullptr;
    const long major = std::strtol(line + std::strlen("\n.version "), &rest, 10);
    return {int(major), *rest == '.' ? int(std::strtol(rest + 1, nullptr, 10)) : 0};
  }
  return {};
}

std::string describe_release(int version) { return join({"CUDA ", version / 1000, ".", version % 1000 / 10}); }

bool is_tegra(int architecture) {
  constexpr int kTegra[] = {53, 62, 72, 87, 101, 110};
  return std::find(std::begin(kTegra), std::end(kTegra), architecture) != std::end(kTegra);
}

// A cubin also runs on later minor revisions of its architecture, except to or from a Tegra.
bool suits(const CudaImage& image, int device) {
  if (image.architecture > device) return false;
  if (!image.is_cubin || image.architecture == device) return true;
  return image.architecture / 10 == device / 10 && !is_tegra(device) && !is_tegra(image.architecture);
}

Status no_usable_image(const Context& context, const tables::Program& program, PtxVersion version) {
  const std::string device = join({"sm_", context.architecture});
  std::string built;
  bool any_suits = false;
  for (const CudaImage& image : program.images) {
    any_suits |= suits(image, context.architecture);
    if (!image.is_cubin) built += join({built.empty() ? "sm_" : ", sm_", image.architecture});
  }
  if (!any_suits)
    return fail(Code::unsupported,
                {"it was built for ", built, ", but the device is ", device, "; add that to `arch:`"});
  const int cubin_driver = version.first_driver() / 1000 * 1000;
  return fail(Code::unsupported,
              {"its PTX is version ", version.major, ".", version.minor, ", which needs a driver for ",
               describe_release(version.first_driver()), ", but the driver is for ",
               describe_release(context.driver_version), "; update the driver",
               context.driver_version >= cubin_driver
                   ? join({", or add ", device, " to `arch:` for a cubin"})
                   : join({" (a cubin for ", device, " needs ", describe_release(cubin_driver), ")"})});
}

}  // namespace

Result<std::vector<const CudaImage*>> usable_images(const Context& context, const tables::Program& program) {
  const PtxVersion version = ptx_version(program);
  std::vector<const CudaImage*> usable;
  for (const bool cubins : {true, false}) {
    // A cubin loads on any driver of its compiler's major release.
    if (context.driver_version < (cubins ? version.first_driver() / 1000 * 1000 : version.first_driver())) continue;
    for (size_t i = program.images.size(); i-- > 0;)
      if (const CudaImage& image = program.images[i]; image.is_cubin == cubins && suits(image, context.architecture))
        usable.push_back(&image);
  }
  if (usable.empty()) return no_usable_image(context, program, version);
  return usable;
}

CudaPipeline::~CudaPipeline() {
  if (module_) cu.cuModuleUnload(module_);
}

Status CudaPipeline::load(const tables::Program& table) {
  program = &table;
  AOTC_ASSIGN(images, usable_images(context_, table));
  CUresult result = CUDA_SUCCESS;
  for (const CudaImage* image : images) {
    CUmodule module = nullptr;
    if ((result = cu.cuModuleLoadData(&module, image->code)) != CUDA_SUCCESS) continue;
    module_ = module;
    AOTC_CU(cuModuleGetFunction, &function_, module_, "aotc_main");
    return {};
  }
  const Status status = cu.failure(result, "cuModuleLoadData");
  return fail(status.code(), {status.message(), " on sm_", context_.architecture, " with a driver for ",
                              describe_release(context_.driver_version)});
}

Status CudaPipeline::launch(const Dispatch& dispatch, CUstream stream) const {
  size_t size = program->parameter_size;
  void* block[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, const_cast<char*>(dispatch.parameters), CU_LAUNCH_PARAM_BUFFER_SIZE,
                   &size, CU_LAUNCH_PARAM_END};
  const uint32_t *groups = dispatch.groups, *threads = dispatch.workgroup;
  AOTC_CU(cuLaunchKernel, function_, groups[0], groups[1], groups[2], threads[0], threads[1], threads[2], 0, stream,
          nullptr, size ? block : nullptr);
  return {};
}

Status CudaPipeline::update(const Dispatch& dispatch, CUgraphExec graph, CUgraphNode node) const {
  void* block = const_cast<char*>(dispatch.parameters);  // the kernel's one parameter
  CUDA_KERNEL_NODE_PARAMS launch{};
  launch.func = function_;
  launch.gridDimX = dispatch.groups[0];
  launch.gridDimY = dispatch.groups[1];
  launch.gridDimZ = dispatch.groups[2];
  launch.blockDimX = dispatch.workgroup[0];
  launch.blockDimY = dispatch.workgroup[1];
  launch.blockDimZ = dispatch.workgroup[2];
  launch.kernelParams = &block;
  AOTC_CU(cuGraphExecKernelNodeSetParams, graph, node, &launch);
  return {};
}

}  // namespace aotc::cuda
