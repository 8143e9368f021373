/* A stub of the CUDA driver API for the burn-in. It runs C versions of the kernels in host memory, and keeps a
 * simulated clock. A card's fault is the content of $LAB_ROOT/var/lib/lab/cuda/<its UUID>.
 *
 * With -DCHECK_HEADER, the compiler compares every definition with its declaration in NVIDIA's cuda.h.
 */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef CHECK_HEADER
#include <cuda.h>
#else
typedef int CUresult, CUdevice, CUdevice_attribute;
typedef unsigned long long CUdeviceptr;
typedef void *CUcontext, *CUmodule, *CUfunction, *CUevent, *CUstream;
#endif

enum { OK = 0, INVALID_VALUE = 1, NO_DEVICE = 100, INVALID_CONTEXT = 201, ECC_UNCORRECTABLE = 214, NOT_FOUND = 500 };
enum { MAX_DEVICES = 8, MEMORY_SIZE = 4 << 20, CASE_COUNT = 64 };

struct device { char fault[32]; double clock; int has_peer_access; };
struct test_case { float values[4]; uint32_t checksum, padding[3]; };
static struct device devices[MAX_DEVICES], *current;
static int device_count;

static int has_fault(const struct device *device, const char *fault) { return !strcmp(device->fault, fault); }

static void advance_clock(double amount, double rate) {
    current->clock += amount / rate * (has_fault(current, "slow") ? 2 : 1);
}

CUresult cuInit(unsigned flags) {
    char ids[1024], path[2048];
    const char *root = getenv("LAB_ROOT"), *visible = getenv("CUDA_VISIBLE_DEVICES");
    snprintf(ids, sizeof ids, "%s", visible ? visible : "");
    for (char *id = strtok(ids, ","); id && device_count < MAX_DEVICES; id = strtok(NULL, ",")) {
        if (strncmp(id, "GPU-", 4) && strncmp(id, "MIG-", 4)) break;
        snprintf(path, sizeof path, "%s/var/lib/lab/cuda/%s", root ? root : "", id);
        FILE *file = fopen(path, "r");
        if (file) {
            if (!fgets(devices[device_count].fault, sizeof devices[0].fault, file)) return INVALID_VALUE;
            fclose(file);
        }
        device_count++;
    }
    return flags ? INVALID_VALUE : device_count ? OK : NO_DEVICE;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    *name = (int)error == ECC_UNCORRECTABLE ? "CUDA_ERROR_ECC_UNCORRECTABLE" : NULL;
    return *name ? OK : INVALID_VALUE;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return ordinal < device_count ? OK : INVALID_VALUE;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    *value = attribute == 16 ? 132 : 0;
    return attribute == 16 || attribute == 18 ? OK : INVALID_VALUE;
}

CUresult cuDeviceCanAccessPeer(int *can_access, CUdevice device, CUdevice peer) { *can_access = device != peer; return OK; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { *context = (CUcontext)&devices[device]; return OK; }
CUresult cuCtxSetCurrent(CUcontext context) { current = (struct device *)context; return OK; }

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
    current->has_peer_access = 1;
    return (struct device *)peer == current ? INVALID_VALUE : OK;
}

CUresult cuCtxSynchronize(void) {
    while (has_fault(current, "cuda-hang")) pause();
    return has_fault(current, "cuda-error") ? ECC_UNCORRECTABLE : OK;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    *module = (CUmodule)strdup(image);
    return current ? OK : INVALID_CONTEXT;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    char declaration[128];
    snprintf(declaration, sizeof declaration, ".entry %s(", name);
    *function = (CUfunction)strdup(name);
    return strstr((const char *)module, declaration) ? OK : NOT_FOUND;
}

CUresult cuMemGetInfo_v2(size_t *free_size, size_t *total_size) { *free_size = *total_size = MEMORY_SIZE; return OK; }
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) { *address = (uintptr_t)malloc(size); return size ? OK : INVALID_VALUE; }
CUresult cuMemAllocHost_v2(void **address, size_t size) { *address = malloc(size); return OK; }

CUresult cuMemcpyHtoD_v2(CUdeviceptr target, const void *source, size_t size) {
    memcpy((void *)target, source, size);
    advance_clock(size, 55e9);
    return OK;
}

CUresult cuMemcpyDtoH_v2(void *target, CUdeviceptr source, size_t size) {
    memcpy(target, (void *)source, size);
    advance_clock(size, 52e9);
    return OK;
}

CUresult cuMemcpyPeer(CUdeviceptr target, CUcontext target_context, CUdeviceptr source, CUcontext source_context, size_t size) {
    const struct device *from = (struct device *)source_context, *to = (struct device *)target_context;
    memcpy((void *)target, (void *)source, size);
    if (has_fault(from, "peer-corruption")) *(char *)target ^= 1;
    current->clock += size / (from->has_peer_access ? 370e9 : 25e9) * (has_fault(from, "slow") || has_fault(to, "slow") ? 2 : 1);
    return from == current ? OK : INVALID_CONTEXT;
}

static void record_difference(uint64_t *result, uint64_t difference, uint64_t count) {
    result[0] += difference ? count : 0;
    result[1] |= difference;
}

static uint32_t compute_checksum(struct test_case input) {
    uint32_t checksum = 0, bits;
    for (int step = 1; step <= 256; step++)
        for (int chain = 0; chain < 4; chain++) {
            input.values[chain] = fmaf(input.values[chain], input.values[chain], -1.9375f);
            memcpy(&bits, &input.values[chain], sizeof bits);
            if (step % 16 == 0) checksum = checksum * 31 + bits;
        }
    return checksum;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, unsigned block_y,
                        unsigned block_z, unsigned shared_size, CUstream stream, void **parameters, void **extra) {
    const char *name = (const char *)function;
    uint64_t *buffer = *(uint64_t **)parameters[0], *result = *(uint64_t **)parameters[3];
    uint64_t count = *(uint64_t *)parameters[1], seed = *(uint64_t *)parameters[2];
    if (has_fault(current, "no-execution")) return OK;
    if (!strcmp(name, "check_arithmetic")) {
        const struct test_case *cases = (const struct test_case *)buffer;
        uint64_t evaluation_count = (uint64_t)grid_x * block_x * count;
        for (int index = 0; index < CASE_COUNT; index++)
            record_difference(result, compute_checksum(cases[index]) ^ cases[index].checksum ^ seed, evaluation_count / CASE_COUNT);
        if (has_fault(current, "miscalculation") && !seed) record_difference(result, 0x400, 1);
        advance_clock(evaluation_count * 2048.0, 60e12);
        return OK;
    }
    int is_write = !strcmp(name, "write_pattern");
    for (uint64_t index = 0; index < count; index++) {
        uint64_t expected = index * 0x9E3779B97F4A7C15 ^ seed;
        if (is_write) buffer[index] = expected;
        else record_difference(result, buffer[index] ^ expected, 1);
    }
    /* One bit is stuck at 0, so only one pass of each complementary pair detects it. */
    if (is_write && has_fault(current, "bit-flip") && count > 4321) buffer[4321] &= ~(uint64_t)0x20;
    advance_clock(count * 8.0, 2800e9);
    return OK;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) { *event = malloc(sizeof(double)); return OK; }
CUresult cuEventRecord(CUevent event, CUstream stream) { *(double *)event = current->clock; return OK; }

CUresult cuEventSynchronize(CUevent event) {
    usleep(getenv("LAB_ROOT") ? 500 : 20000); /* a lab's nodes share a few cores */
    return OK;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    *milliseconds = (*(double *)end - *(double *)start) * 1000;
    return OK;
}
