// A contestant's side of harness/process.py.
#pragma once

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <string>
#include <vector>

namespace bench {

[[noreturn]] inline void fail(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  std::_Exit(1);
}

class Job {
 public:
  Job(int argc, char** argv) {
    for (const std::string& argument : std::vector<std::string>(argv + 1, argv + argc)) {
      const size_t equals = argument.find('=');
      options_[argument.substr(0, equals)] = argument.substr(equals + 1);
    }
  }

  const std::string& option(const std::string& name) const {
    const auto found = options_.find(name);
    if (found == options_.end()) fail("the option " + name + " is missing");
    return found->second;
  }
  bool has(const std::string& name) const { return options_.count(name); }
  size_t number(const std::string& name) const { return std::stoul(option(name)); }

 private:
  std::map<std::string, std::string> options_;
};

inline int device_index() {
  const char* index = std::getenv("BENCH_DEVICE_INDEX");
  if (!index) fail("BENCH_DEVICE_INDEX is not set");
  return std::atoi(index);
}

inline double seconds() {
  static const auto start = std::chrono::steady_clock::now();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

inline std::vector<float> read_input(const std::string& name, size_t count) {
  std::vector<float> values(count);
  std::ifstream file(name + ".bin", std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(values.data()), count * sizeof(float))) fail("cannot read " + name + ".bin");
  return values;
}

template <class Sample, class Output> void serve(Sample sample, Output output) {
  for (std::string request; std::getline(std::cin, request);) {
    std::printf("\nsample %.9g\n", sample());
    std::fflush(stdout);
  }
  const std::vector<float> values = output();
  std::ofstream("output.bin", std::ios::binary)
      .write(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
}

}  // namespace bench
