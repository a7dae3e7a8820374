// Modules and launches. Loading PTX or a cubin loads the host-compiled form of its source instead,
// which __init__.py has left in STAND_IN_FOLDER under the code's checksum.
#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string_view>
#include <vector>

#include "state.hpp"

using namespace stand_in;

struct CUmod_st {
  const Kernel* kernel;
  bool is_loaded = true;  // never freed, so that late use shows
};

namespace {

std::string last_loaded;

// For PTX, from its target on, since the runtime's own kernels differ from a bundle's in their version.
std::string_view identity_of(const char* image, bool is_cubin) {
  if (!is_cubin) return std::strstr(image, "\n.target");
  const auto& elf = *reinterpret_cast<const Elf64_Ehdr*>(image);
  return {image, std::max(elf.e_shoff + elf.e_shnum * elf.e_shentsize, elf.e_phoff + elf.e_phnum * elf.e_phentsize)};
}

uint32_t crc32(std::string_view bytes) {
  uint32_t crc = ~0u;
  for (char byte : bytes) {
    crc ^= uint8_t(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc;
}

struct Note {
  int architecture = 0;
  size_t parameter_size = 0;
  char source[65] = {};
};

bool read_note(std::string_view identity, Note& note) {
  const std::string path =
      STAND_IN_FOLDER "/" + std::to_string(crc32(identity)) + "-" + std::to_string(identity.size());
  FILE* file = std::fopen(path.c_str(), "r");
  if (!file) return false;
  const int count = std::fscanf(file, "%d %zu %64s", &note.architecture, &note.parameter_size, note.source);
  std::fclose(file);
  return count == 3;
}

// The CUDA releases that introduced the PTX versions that tests meet.
int first_driver_for(const char* ptx) {
  const std::map<std::string_view, int> releases = {{"7.0", 11000}, {"8.8", 12090}};
  const auto found = releases.find({std::strstr(ptx, ".version ") + std::strlen(".version "), 3});
  return found == releases.end() ? INT32_MAX : found->second;
}

const Kernel* load_host_form(const std::string& source) {
  const std::string library = STAND_IN_FOLDER "/" + source + ".so";
  void* handle = dlopen(library.c_str(), RTLD_NOW);
  if (!handle && std::system(("sh '" STAND_IN_FOLDER "/compile.sh' " + source).c_str()) == 0)
    handle = dlopen(library.c_str(), RTLD_NOW);
  if (!handle) misuse("dlopen", dlerror());
  return handle ? static_cast<const Kernel*>(dlsym(handle, "stand_in_kernel")) : nullptr;
}

}  // namespace

CUresult stand_in::prepare_launch(const CUDA_KERNEL_NODE_PARAMS& launch, Work& work) {
  const CUmodule module = reinterpret_cast<CUmodule>(launch.func);
  const Index grid = {launch.gridDimX, launch.gridDimY, launch.gridDimZ};
  const Index threads = {launch.blockDimX, launch.blockDimY, launch.blockDimZ};
  REQUIRE(module->is_loaded && launch.sharedMemBytes == 0 && !(launch.kernelParams && launch.extra));
  REQUIRE(grid.x - 1 < INT32_MAX && grid.y - 1 < 65535 && grid.z - 1 < 65535);
  REQUIRE(threads.x * threads.y * threads.z - 1 < 1024 && threads.z <= 64);
  std::vector<char> parameters;
  if (void** extra = launch.extra) {
    REQUIRE(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE && !extra[4]);
    const char* block = static_cast<const char*>(extra[1]);
    parameters.assign(block, block + *static_cast<size_t*>(extra[3]));
  } else if (launch.kernelParams) {
    const char* block = static_cast<const char*>(*launch.kernelParams);
    parameters.assign(block, block + module->kernel->parameter_size);
  }
  REQUIRE(parameters.size() == module->kernel->parameter_size);
  work = [=] {
    if (!module->is_loaded) return void(misuse("cuLaunchKernel", "its module was unloaded before it ran"));
    run_grid(*module->kernel, parameters.data(), grid, threads);
  };
  return CUDA_SUCCESS;
}

extern "C" {

// Such as "sm_87 cubin".
const char* stand_in_last_loaded() { return last_loaded.c_str(); }

CUresult cuModuleLoadData(CUmodule* module, const void* code) {
  ENTER(unsafe);
  const char* image = static_cast<const char*>(code);
  const bool is_cubin = std::memcmp(image, ELFMAG, SELFMAG) == 0;
  Note note;
  REQUIRE(read_note(identity_of(image, is_cubin), note));
  REQUIRE(note.architecture <= state().architecture);
  REQUIRE(!is_cubin || note.architecture / 10 == state().architecture / 10);
  REQUIRE(state().driver_version >= (is_cubin ? 12000 : first_driver_for(image)));
  const Kernel* kernel = load_host_form(note.source);
  REQUIRE(kernel && kernel->parameter_size == note.parameter_size);
  last_loaded = "sm_" + std::to_string(note.architecture) + (is_cubin ? " cubin" : " ptx");
  *module = new CUmod_st{kernel};
  ++state().live_objects;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  ENTER(context);
  REQUIRE(module->is_loaded && std::string_view(name) == "aotc_main");
  *function = reinterpret_cast<CUfunction>(module);
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) {
  ENTER(unsafe);
  if (is_any_stream_capturing()) return break_capture(__func__);
  REQUIRE(module->is_loaded);
  module->is_loaded = false;
  --state().live_objects;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
                        unsigned z, unsigned shared_bytes, CUstream stream, void** pointers, void** extra) {
  ENTER(context);
  Work work;
  const CUresult result = prepare_launch(
      {function, grid_x, grid_y, grid_z, x, y, z, shared_bytes, pointers, extra, nullptr, nullptr}, work);
  return result ? result : enqueue(__func__, stream, work);
}

}  // extern "C"
