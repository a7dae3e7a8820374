// Each case runs by name, on the back end named after it; test_cpp.py reads the names from the sources.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>

#include "first.hpp"

#define CHECK(...) check((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
inline void check(bool passed, const char* text, const char* file, int line) {
  if (passed) return;
  std::fprintf(stderr, "%s:%d: %s\n", file, line, text);
  std::fflush(stdout);
  std::_Exit(1);
}
inline void check(const aotc::Status& status, const char*, const char* file, int line) {
  check(status.ok(), status.message().c_str(), file, line);
}

#define MUST(...) must((__VA_ARGS__), __FILE__, __LINE__)
template <class T> T must(aotc::Result<T> result, const char* file, int line) {
  check(result.status(), "", file, line);
  return *std::move(result);
}

inline bool refused(const aotc::Status& status, aotc::Code code, const char* words) {
  return status.code() == code && status.message().find(words) != std::string::npos;
}

using Floats = std::vector<float>;
inline Floats counting(size_t count) {
  Floats values(count);
  std::iota(values.begin(), values.end(), 0.0f);
  return values;
}

inline bool is_cuda = false;
inline aotc::Result<aotc::Device> open_device(aotc::DeviceOptions options = {}) {
  options.features = first::features;
  return is_cuda ? aotc::Device::cuda(options) : aotc::Device::vulkan(options);
}

inline std::map<std::string, void (*)()> cases;

// OWN_CASE opens its devices itself, and VULKAN_CASE does not run on CUDA.
#define OWN_CASE(name)                                        \
  static void name();                                         \
  static const bool name##_is_listed = (cases[#name] = name); \
  static void name()
#define VULKAN_CASE OWN_CASE
#define CASE(name)                                                   \
  static void name##_on(const aotc::Device&, const first::Kernels&); \
  OWN_CASE(name) {                                                   \
    const auto dev = MUST(open_device());                            \
    name##_on(dev, MUST(first::load(dev)));                          \
  }                                                                  \
  static void name##_on([[maybe_unused]] const aotc::Device& dev, [[maybe_unused]] const first::Kernels& k)
