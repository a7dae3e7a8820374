// Runs saxpy once, and prints the monotonic clock, the peak memory in KiB, and the values.
#pragma once

#include "saxpy_batches.hpp"

namespace bench {

template <class Saxpy> void print_first_result(const Job& job) {
  const SaxpyInputs inputs(job);
  Saxpy saxpy(job, inputs);
  saxpy.launch(0, std::stof(job.option("a")));
  saxpy.wait();
  std::vector<float> y(inputs.count);
  saxpy.read(0, y.data());
  const std::chrono::duration<double> now = std::chrono::steady_clock::now().time_since_epoch();
  // Unlike getrusage, this leaves out the process that started this one.
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  status >> word;
  std::printf("result %.6f %s", now.count(), word.c_str());
  for (float value : y) std::printf(" %g", value);
  std::printf("\n");
}

}  // namespace bench
