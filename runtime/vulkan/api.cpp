#include "api.hpp"

#include "shared_library.hpp"

namespace aotc::vulkan {

#if defined(_WIN32)
constexpr const char* kLibrary = "vulkan-1.dll";
#elif defined(__APPLE__)
constexpr const char* kLibrary = "libvulkan.1.dylib";
#elif defined(__ANDROID__)
constexpr const char* kLibrary = "libvulkan.so";
#else
constexpr const char* kLibrary = "libvulkan.so.1";
#endif

Status Api::open_library(PFN_vkGetInstanceProcAddr loader) {
  vkGetInstanceProcAddr = loader;
  if (!loader && !SharedLibrary(kLibrary).find("vkGetInstanceProcAddr", vkGetInstanceProcAddr))
    return fail(Code::no_device, {"no Vulkan driver is installed: ", kLibrary, " could not be opened"});
  if (!vkGetInstanceProcAddr(nullptr, "vkEnumerateInstanceVersion"))
    return fail(Code::no_device, {"the Vulkan driver is version 1.0, and aotc needs 1.1"});
  vkCreateInstance = reinterpret_cast<PFN_vkCreateInstance>(vkGetInstanceProcAddr(nullptr, "vkCreateInstance"));
  return {};
}

Status Api::load(VkInstance instance) {
#define AOTC_LOAD(name) name = reinterpret_cast<PFN_##name>(vkGetInstanceProcAddr(instance, #name));
  AOTC_INSTANCE_FUNCTIONS(AOTC_LOAD)
  AOTC_LABEL_FUNCTIONS(AOTC_LOAD)
#undef AOTC_LOAD
  if (vkGetPhysicalDeviceFeatures2) return {};
  return fail(Code::no_device, {"the instance is for Vulkan 1.0; set apiVersion to VK_API_VERSION_1_1 or later"});
}

void Api::load(VkDevice device){
#define AOTC_LOAD(name) name = reinterpret_cast<PFN_##name>(vkGetDeviceProcAddr(device, #name));
    AOTC_DEVICE_FUNCTIONS(AOTC_LOAD)
#undef AOTC_LOAD
}

Status failure(VkResult result, const char* call) {
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return fail(Code::out_of_memory, {call, ": out of host memory"});
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
    case VK_ERROR_OUT_OF_POOL_MEMORY:
    case VK_ERROR_MEMORY_MAP_FAILED:
    case VK_ERROR_TOO_MANY_OBJECTS: return fail(Code::out_of_memory, {call, ": out of device memory"});
    case VK_ERROR_DEVICE_LOST: return fail(Code::device_lost, {call, ": the device was lost"});
    case VK_ERROR_INCOMPATIBLE_DRIVER: return fail(Code::no_device, {"no Vulkan driver is installed"});
    default: return fail(Code::driver_error, {call, " failed with VkResult ", int(result)});
  }
}

}  // namespace aotc::vulkan
