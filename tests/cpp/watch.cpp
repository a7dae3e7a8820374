#include "watch.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "cuda/api.hpp"
#include "vulkan/api.hpp"

namespace watch {
namespace {

// Relaxed, since any stronger order would hide races from the thread sanitizer.
constexpr auto kRelaxed = std::memory_order_relaxed;
std::atomic<long> objects{0}, allocations{0}, blocks{0};
std::atomic<void*> live_blocks[4096][16];  // by a hash of the address

bool swap_live_block(const void* key, void* from, void* to) {
  for (auto& slot : live_blocks[uint64_t(uintptr_t(key)) * 0x9e3779b97f4a7c15u >> 52])
    if (void* expected = from; slot.load(kRelaxed) == from && slot.compare_exchange_strong(expected, to, kRelaxed))
      return true;
  return false;
}

thread_local bool is_watched = false;
const bool is_main_thread_watched = (is_watched = true);

bool has(std::string_view name, std::string_view part) { return name.find(part) != name.npos; }

template <class T> uint64_t as_number(T value) {
  if constexpr (std::is_pointer_v<T>)
    return reinterpret_cast<uintptr_t>(value);
  else
    return uint64_t(value);
}

// Sets and command buffers go with their pools.
long objects_made_by(const Call& call) {
  const std::string_view name = call.name;
  if (has(name, "DescriptorSets") || has(name, "CommandBuffers")) return 0;
  if (creates(name) || has(name, "Retain") || has(name, "EndCapture")) return 1;
  if (!has(name, "Destroy") && !has(name, "Free") && !has(name, "Unload") && !has(name, "Release")) return 0;
  const bool is_on_device = name[0] == 'v' && name != "vkDestroyDevice" && name != "vkDestroyInstance";
  return call.arguments[is_on_device] || has(name, "Release") ? -1 : 0;
}

template <class T> void spoil(T) {}
template <class T> void spoil(T** handle) {
  if constexpr (!std::is_const_v<T>)
    if (handle) *handle = reinterpret_cast<T*>(0xbad0);
}

template <int Id, class Function> struct Hook;
template <int Id, class R, class... A> struct Hook<Id, R (*)(A...)> {
  static inline std::atomic<R (*)(A...)> real;
  static inline std::atomic<const char*> name;

  static R call(A... arguments) {
    const Unwatched scope;
    const Call made = {name.load(), !std::is_void_v<R>, {as_number(arguments)...}};
    const Fault fault = before ? before(made) : Fault::none;
    if constexpr (std::is_same_v<R, VkResult> || std::is_same_v<R, CUresult>) {
      if (fault != Fault::none) {
        // A device that is really lost has stopped, which this one has not.
        if (fault == Fault::lost && (made.name == "vkWaitForFences" || has(made.name, "Synchronize")))
          real.load()(arguments...);
        if (creates(made.name)) (spoil(arguments), ...);
        if constexpr (std::is_same_v<R, VkResult>)
          return fault == Fault::lost ? VK_ERROR_DEVICE_LOST : VK_ERROR_OUT_OF_HOST_MEMORY;
        else
          return fault == Fault::lost ? CUDA_ERROR_LAUNCH_FAILED : CUDA_ERROR_OUT_OF_MEMORY;
      }
      const R result = real.load()(arguments...);
      if (result == 0) objects.fetch_add(objects_made_by(made), kRelaxed);
      return result;
    } else {
      objects.fetch_add(objects_made_by(made), kRelaxed);
      return real.load()(arguments...);
    }
  }

  static void* in_place_of(const char* its_name, void* found) {
    name = its_name;
    real = reinterpret_cast<R (*)(A...)>(found);
    return reinterpret_cast<void*>(call);
  }
};

void* hooked(const char* name, void* found);

template <class Handle> struct Lookup {
  static inline std::atomic<PFN_vkVoidFunction (*)(Handle, const char*)> real;
  static PFN_vkVoidFunction call(Handle handle, const char* name) {
    const Unwatched scope;
    return reinterpret_cast<PFN_vkVoidFunction>(hooked(name, reinterpret_cast<void*>(real.load()(handle, name))));
  }
  static void* in_place_of(void* found) {
    real = reinterpret_cast<PFN_vkVoidFunction (*)(Handle, const char*)>(found);
    return reinterpret_cast<void*>(call);
  }
};

void* hooked(const char* name, void* found) {
  if (!found) return nullptr;
  if (!std::strcmp(name, "vkGetInstanceProcAddr")) return Lookup<VkInstance>::in_place_of(found);
  if (!std::strcmp(name, "vkGetDeviceProcAddr")) return Lookup<VkDevice>::in_place_of(found);
#define HOOK(text, Function) \
  if (!std::strcmp(name, text)) return Hook<__COUNTER__, Function>::in_place_of(text, found);
#define TEXT(symbol) #symbol
#define VULKAN(symbol) HOOK(#symbol, PFN_##symbol)
#define CUDA(symbol) HOOK(TEXT(symbol), decltype(&::symbol))
  VULKAN(vkCreateInstance)
  AOTC_INSTANCE_FUNCTIONS(VULKAN)
  AOTC_DEVICE_FUNCTIONS(VULKAN)
  AOTC_LABEL_FUNCTIONS(VULKAN) AOTC_CUDA_FUNCTIONS(CUDA)
      HOOK("cuStreamGetCaptureInfo_v2", decltype(aotc::cuda::Api::capture_info)) return found;
}

}  // namespace

std::function<Fault(const Call&)> before;

Unwatched::Unwatched() : was_watched_(std::exchange(is_watched, false)) {}
Unwatched::~Unwatched() { is_watched = was_watched_; }

long live_objects() { return objects; }
long heap_allocations() { return allocations; }
long live_heap_blocks() { return blocks; }

bool creates(std::string_view name) {
  return has(name, "Create") || has(name, "Alloc") || has(name, "LoadData") || has(name, "Instantiate");
}

}  // namespace watch

// The linker sends the runtime's calls here.
extern "C" void* __real_dlsym(void* library, const char* name);
extern "C" void* __real_dlopen(const char* name, int flags);
extern "C" void* __wrap_dlsym(void* library, const char* name) {
  return watch::hooked(name, __real_dlsym(library, name));
}
extern "C" void* __wrap_dlopen(const char* name, int flags) {
  const watch::Unwatched scope;
  return __real_dlopen(name, flags);
}

extern "C" const char __executable_start, etext;

void* operator new(size_t size) {
  void* block = std::malloc(size);
  if (!watch::is_watched) return block;
  watch::allocations.fetch_add(1, watch::kRelaxed);
  // What a case's own calls to the driver allocate is not the runtime's to free.
  const char* caller = static_cast<const char*>(__builtin_return_address(0));
  if (caller >= &__executable_start && caller < &etext && watch::swap_live_block(block, nullptr, block))
    watch::blocks.fetch_add(1, watch::kRelaxed);
  return block;
}
void operator delete(void* block) noexcept {
  if (block && watch::swap_live_block(block, block, nullptr)) watch::blocks.fetch_sub(1, watch::kRelaxed);
  std::free(block);
}
void* operator new(size_t size, const std::nothrow_t&) noexcept { return operator new(size); }
void operator delete(void* pointer, size_t) noexcept { operator delete(pointer); }
