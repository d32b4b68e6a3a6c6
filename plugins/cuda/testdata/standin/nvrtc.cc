// libnvrtc.so.12: compiles with g++. COMPILER is the command, to which the files are added.
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "standin.h"

namespace {

enum Result { Success = 0, InvalidOption = 5, CompilationFailed = 6 };

constexpr int Architectures[] = {75, 80, 90};

struct Program {
  std::string folder, log, image;
};

std::string contents(const std::string &path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

bool known(const std::string &option) {
  for (int architecture : Architectures) {
    for (std::string kind : {"sm_", "compute_"}) {
      if (option == "--gpu-architecture=" + kind + std::to_string(architecture)) return true;
    }
  }
  return option == "--std=c++17";
}

}  // namespace

extern "C" {

// No real NVRTC has this version, so the two never share an entry in a cache.
int nvrtcVersion(int *major, int *minor) { return *major = 0, *minor = 0, Success; }

const char *nvrtcGetErrorString(int) { return "the stand-in cannot compile this"; }

int nvrtcGetNumSupportedArchs(int *count) { return *count = std::size(Architectures), Success; }

int nvrtcGetSupportedArchs(int *list) { return memcpy(list, Architectures, sizeof Architectures), Success; }

int nvrtcCreateProgram(Program **program, const char *source, const char *name, int count, const char **headers,
                       const char **names) {
  std::string folder = std::filesystem::temp_directory_path() / "gohal-standin-XXXXXX";
  if (!mkdtemp(folder.data())) return CompilationFailed;
  std::ofstream(folder + "/module.cc") << source;
  for (int i = 0; i < count; i++) std::ofstream(folder + "/" + names[i]) << headers[i];
  standin::note(std::string("compiled ") + name);
  return *program = new Program{folder}, Success;
}

int nvrtcDestroyProgram(Program **program) {
  std::filesystem::remove_all((*program)->folder);
  delete *program;
  return *program = nullptr, Success;
}

int nvrtcCompileProgram(Program *program, int count, const char **options) {
  for (int i = 0; i < count; i++) {
    if (!known(options[i])) return InvalidOption;
  }
  int failed = system(("cd '" + program->folder + "' && " COMPILER " module.cc -o module.so 2>log").c_str());
  std::string library = contents(program->folder + "/module.so");
  size_t size = library.size();
  program->log = contents(program->folder + "/log"), program->image = std::string((char *)&size, sizeof size) + library;
  return failed ? CompilationFailed : Success;
}

#define READER(name, field) \
  int nvrtcGet##name##Size(Program *program, size_t *size) { return *size = program->field.size() + 1, Success; } \
  int nvrtcGet##name(Program *program, char *to) { \
    return memcpy(to, program->field.c_str(), program->field.size() + 1), Success; \
  }
READER(ProgramLog, log)
READER(CUBIN, image)
READER(PTX, image)
}
