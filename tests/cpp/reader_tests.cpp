// Fuzzes all that the runtime reads from others: pipeline cache files, PTX's version and DLPack's tensors.
#include <fstream>

#include "../../runtime/python/dlpack_layout.hpp"
#include "cuda/code.hpp"
#include "fuzz.hpp"
#include "vulkan/pipeline_cache.hpp"

VULKAN_CASE(fuzz_pipeline_cache) {
  static constexpr std::string_view kData = "what the driver made";
  static std::string_view given;
  aotc::Stats stats;
  aotc::vulkan::Context context(stats);
  context.vk.vkCreatePipelineCache = [](VkDevice, const VkPipelineCacheCreateInfo* create, auto,
                                        VkPipelineCache* made) {
    const std::string_view data(static_cast<const char*>(create->pInitialData), create->initialDataSize);
    CHECK(data.empty() || data == kData);
    given = data.empty() ? "" : kData;
    *made = VkPipelineCache(1);
    return VK_SUCCESS;
  };
  context.vk.vkGetPipelineCacheData = [](VkDevice, VkPipelineCache, size_t* size, void* data) {
    *size = data ? kData.copy(static_cast<char*>(data), *size) : kData.size();
    return VK_SUCCESS;
  };
  context.vk.vkDestroyPipelineCache = [](VkDevice, VkPipelineCache, auto) {};
  auto open_and_save = [&] {
    aotc::vulkan::PipelineCache cache(context);
    CHECK(cache.open("pipelines.bin"));
    CHECK(cache.save());
    return std::string(std::istreambuf_iterator<char>(std::ifstream("pipelines.bin").rdbuf()), {});
  };
  const std::string whole = open_and_save();
  Fuzz::run(200, [&](Fuzz& fuzz) {
    const std::string content = fuzz.mutated(whole, {"\0\x7f\x80\xff", 4});
    std::ofstream("pipelines.bin") << content;
    CHECK(open_and_save() == whole && given.empty() == (content != whole));
    return content == whole;
  });
}

VULKAN_CASE(fuzz_ptx_version) {
  aotc::cuda::Context context;
  context.architecture = 86;
  context.driver_version = 12040;
  auto refusal = [&](const std::string& ptx) {
    const std::vector<char> exact(ptx.c_str(), ptx.c_str() + ptx.size() + 1);
    const aotc::tables::CudaImage image = {75, false, exact.data(), ptx.size()};
    aotc::tables::Program program;
    program.images = {&image, 1};
    return aotc::cuda::usable_images(context, program).status();
  };
  CHECK(refusal("\n.version 8.4\n").ok() && !refusal("\n.version 8.5\n").ok());
  CHECK(!refusal("\n.version 4294967304.0").ok() && !refusal("\n.version 2147483647.0").ok());
  Fuzz::run(5000, [&](Fuzz& fuzz) {
    const aotc::Status status = refusal(fuzz.mutated("//\n.version 8.8\n.target", "0123456789.-+ \n"));
    CHECK(status.ok() || refused(status, aotc::Code::unsupported, "update the driver"));
    return status.ok();
  });
}

VULKAN_CASE(fuzz_dlpack) {
  namespace dlpack = aotc::python::dlpack;
  Fuzz::run(10000, [](Fuzz& fuzz) {
    auto usually = [&](int64_t usual) { return fuzz.one_in(4) ? fuzz.perhaps_extreme(usual) : usual; };
    dlpack::Tensor tensor{};
    tensor.data = reinterpret_cast<void*>(uintptr_t(usually(fuzz.one_in(20) ? 0 : 4096)));
    tensor.rank = int32_t(usually(fuzz.below(5)));
    tensor.type_code = uint8_t(usually(fuzz.below(3)));
    tensor.bits = uint8_t(usually(8 << fuzz.below(4)));
    tensor.lanes = uint16_t(usually(1));
    tensor.byte_offset = uint64_t(fuzz.perhaps_extreme(fuzz.below(64)));
    std::vector<int64_t> shape(size_t(std::clamp(tensor.rank, 0, 20))), strides(shape.size());
    for (int64_t& size : shape) size = fuzz.perhaps_extreme(fuzz.below(5));
    for (int64_t& stride : strides) stride = fuzz.perhaps_extreme(fuzz.near_zero(9));
    tensor.shape = fuzz.one_in(20) ? nullptr : shape.data();
    tensor.strides = fuzz.one_in(4) ? nullptr : strides.data();

    const auto layout = dlpack::layout_of(tensor);
    if (!layout || layout->count() == 0) return false;
    const aotc::detail::Extent bytes = aotc::detail::extent_of(*layout);
    CHECK(tensor.data && layout->dims() == aotc::Dims(shape) && Wide(layout->offset) == Wide(tensor.byte_offset));
    CHECK(Wide(uintptr_t(tensor.data)) + bytes.begin >= 0 && Wide(uintptr_t(tensor.data)) + bytes.end <= UINT64_MAX);
    for (size_t d = 0; tensor.strides && d < shape.size(); ++d)
      CHECK(shape[d] == 1 || layout->strides[d] == Wide(strides[d]) * (tensor.bits / 8));
    return true;
  });
}
