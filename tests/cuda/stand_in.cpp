// Stands in for the CUDA driver, NVRTC and cuBLAS, so that the back end's logic runs without a GPU.
// It compiles the kernels for the CPU. It says nothing of their speed, or of a real driver.

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <regex>
#include <string>
#include <utility>

enum { OK, INVALID_VALUE, OUT_OF_MEMORY, COMPILATION = 6, INVALID_DEVICE = 101, INVALID_CONTEXT = 201 };

// A GPU of 1 GiB, whose tests may ask for its peak use.
constexpr size_t PAGE = 4096, CAPACITY = 1 << 30;
static std::map<char*, size_t> allocations;
static std::mutex accounts;
static size_t used, peak;
static thread_local void* context;

struct Program {
    std::string source, library;
};

static size_t whole_pages(size_t bytes) { return (bytes + PAGE - 1) / PAGE * PAGE; }

extern "C" {

size_t take_peak() { return std::exchange(peak, used); }

int cuInit(unsigned) { return OK; }
int cuGetErrorString(int, const char** text) { return *text = "refused by the stand-in", OK; }
int cuDeviceGet(int* device, int ordinal) { return *device = ordinal, ordinal ? INVALID_DEVICE : OK; }
int cuDevicePrimaryCtxRetain(void** made, int) { return *made = &allocations, OK; }
int cuCtxGetCurrent(void** current) { return *current = context, OK; }
int cuCtxSetCurrent(void* current) { return context = current, OK; }
int cuStreamSynchronize(void*) { return OK; }

// It has one processor and memory pools, and a compute capability of 1.1.
int cuDeviceGetAttribute(int* value, int, int) { return *value = 1, OK; }

// Fresh memory holds NaN, and ends at a page that must not be touched.
int cuMemAllocAsync(char** address, size_t bytes, void*) {
    std::lock_guard<std::mutex> alone(accounts);
    if (!context) return INVALID_CONTEXT;
    if (used + bytes > CAPACITY) return OUT_OF_MEMORY;
    size_t span = whole_pages(bytes);
    char* start = (char*)mmap(0, span + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(start, 0xff, span);
    mprotect(start + span, PAGE, PROT_NONE);
    allocations[*address = start + span - bytes] = bytes;
    peak = std::max(peak, used += bytes);
    return OK;
}

int cuMemFreeAsync(char* address, void*) {
    std::lock_guard<std::mutex> alone(accounts);
    if (!context) return INVALID_CONTEXT;
    size_t bytes = allocations.extract(address).mapped();
    used -= bytes;
    return munmap(address + bytes - whole_pages(bytes), whole_pages(bytes) + PAGE);
}

int cuMemcpyHtoD_v2(void* to, const void* from, size_t bytes) {
    return memcpy(to, from, bytes), context ? OK : INVALID_CONTEXT;
}
int cuMemcpyDtoH_v2(void* to, const void* from, size_t bytes) { return cuMemcpyHtoD_v2(to, from, bytes); }
int cuMemsetD8Async(void* to, unsigned char byte, size_t bytes, void*) { return memset(to, byte, bytes), OK; }

// The "machine code" of a program is the path of a shared library.
int nvrtcCreateProgram(Program** made, const char* source, const char*, int, void*, void*) {
    return *made = new Program{source, ""}, OK;
}

int nvrtcCompileProgram(Program* program, int count, const char** options) {
    std::string &source = program->source, entries, macros;
    std::regex kernel(R"(__global__ void (?:__launch_bounds__\(.*?\)\s+)?(\w+)\()");
    for (std::sregex_iterator it(source.begin(), source.end(), kernel), end; it != end; ++it) {
        entries += it->format(R"(extern "C" void launch_$1(unsigned* grid, unsigned threads, void** all)
                                 { turns::launch($1, grid, threads, all); })");
    }
    for (int k = 0; k < count; k++) macros += options[k][1] == 'D' ? std::string(" ") + options[k] : "";
    std::string name = FOLDER "/" + std::to_string(std::hash<std::string>()(source + macros));
    program->library = name + ".so";
    if (std::ifstream(program->library)) return OK;
    std::ofstream(name + ".cpp") << source << entries;
    std::string build = "c++ -std=c++17 -O1 -ffp-contract=off -fcf-protection=none -fno-gnu-unique -shared "
                        "-fPIC -include '" HEADER "'" + macros + " '" + name + ".cpp' -o '" + name + ".so'";
    return system(build.c_str()) ? COMPILATION : OK;
}

int nvrtcGetCUBINSize(Program* program, size_t* size) { return *size = program->library.size() + 1, OK; }
int nvrtcGetCUBIN(Program* program, char* code) { return strcpy(code, program->library.c_str()), OK; }
int nvrtcDestroyProgram(Program** program) { return delete *program, OK; }

int cuModuleLoadData(void** module, const char* code) { return !(*module = dlopen(code, RTLD_NOW)); }

int cuModuleGetFunction(void** function, void* module, const char* name) {
    return !(*function = dlsym(module, (std::string("launch_") + name).c_str()));
}

int cuLaunchKernel(void (*launch)(unsigned*, unsigned, void**), unsigned x, unsigned y, unsigned z,
                   unsigned threads, unsigned, unsigned, unsigned, void*, void** arguments, void**) {
    unsigned grid[] = {x, y, z};
    if (!context) return INVALID_CONTEXT;
    if (!x || !y || !z || y > 65535 || z > 65535 || threads > 1024) return INVALID_VALUE;
    return launch(grid, threads, arguments), OK;
}

int cublasCreate_v2(void** handle) { return *handle = &allocations, OK; }
int cublasSetStream_v2(void*, void*) { return OK; }

// C = alpha op(A) op(B), all by column, for each problem of the batch.
int cublasDgemmStridedBatched(void*, int turns_a, int turns_b, int m, int n, int k, const double* alpha,
                              const double* a, int lda, long long next_a, const double* b, int ldb,
                              long long next_b, const double* beta, double* c, int ldc, long long next_c,
                              int batch) {
    if (*beta != 0 || lda < (turns_a ? k : m) || ldb < (turns_b ? n : k) || ldc < m) return 7;
    for (; batch > 0; batch--, a += next_a, b += next_b, c += next_c) {
        for (long j = 0; j < n; j++) {
            for (long i = 0; i < m; i++) {
                double sum = 0;
                for (long l = 0; l < k; l++) {
                    sum += a[turns_a ? l + i * lda : i + l * lda] * b[turns_b ? j + l * ldb : l + j * ldb];
                }
                c[i + j * ldc] = *alpha * sum;
            }
        }
    }
    return OK;
}

}  // extern "C"
