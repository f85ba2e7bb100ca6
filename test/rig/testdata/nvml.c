/* A stand-in for libnvidia-ml. It answers from the table of facts in host.h,
 * which rig.NVML writes; what the table lacks is "not supported". */
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct fact { int gpu; const char *name, *value; };
#include "host.h"

enum { OK = 0, INVALID = 2, UNSUPPORTED = 3, TOO_SMALL = 7, NOT_LOADED = 9, TIMEOUT = 10, CORRUPT_INFOROM = 14, LOST = 15 };
enum { DRIVER_WIDE = -1 };

/* The layouts of NVML's own structures. */
struct pci { char legacy[16]; unsigned domain, bus, device, id, subsystem; char bus_id[32]; };
struct memory { unsigned version; uint64_t total, reserved, free, used; };
struct field { unsigned id, scope; int64_t time, latency; unsigned type, result; uint64_t value; };
struct fabric { unsigned char cluster[16]; unsigned status, clique; unsigned char state; };
struct sram { unsigned version; uint64_t counts[11]; unsigned exceeded; };

/* A handle points at its GPU's number in the table. */
typedef const int *device;
static int listed[GPUS + 1];
static unsigned count;

static const char *fact(int gpu, const char *format, ...) {
  char name[96];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(name, sizeof name, format, arguments);
  va_end(arguments);
  for (const struct fact *f = facts; f->name; f++)
    if (f->gpu == gpu && !strcmp(f->name, name)) return f->value;
  return NULL;
}

static uint64_t number(const char *value) { return value ? strtoull(value, NULL, 0) : 0; }

/* planted acts out the fault, if any, that was asked of this function. */
static int planted(int gpu, const char *function) {
  const char *uuid = gpu == DRIVER_WIDE ? "driver" : fact(gpu, "UUID");
  if (!strcmp(uuid, LOSE)) return LOST;
  if (*ONLY && strcmp(uuid, ONLY)) return OK;
  while (!strcmp(function, HANG)) pause();
  if (!strcmp(function, CRASH)) raise(SIGSEGV);
  return number(fact(DRIVER_WIDE, "%s", function));
}

#define ENTER(gpu) do { int error = planted(gpu, __func__); if (error) return error; } while (0)
/* FIND starts a function about device d, and leaves the named fact in value. */
#define FIND(...) ENTER(*d); const char *value = fact(*d, __VA_ARGS__); if (!value) return UNSUPPORTED

static int copy(char *out, unsigned size, const char *value) {
  return snprintf(out, size, "%s", value) < (int)size ? OK : TOO_SMALL;
}

int nvmlInit_v2(void) {
  ENTER(DRIVER_WIDE);
  if (!ALL_GPUS && access("/dev/nvidiactl", F_OK)) return NOT_LOADED;
  count = 0;
  for (int gpu = 0; gpu < GPUS; gpu++) {
    char node[32];
    snprintf(node, sizeof node, "/dev/nvidia%u", (unsigned)number(fact(gpu, "MinorNumber")));
    if (ALL_GPUS || !access(node, F_OK)) listed[count++] = gpu;
  }
  return OK;
}

int nvmlShutdown(void) { ENTER(DRIVER_WIDE); return OK; }
const char *nvmlErrorString(int error) { return error == 4 ? "Insufficient Permissions" : "Unknown Error"; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { ENTER(DRIVER_WIDE); return copy(out, size, DRIVER); }
int nvmlSystemGetCudaDriverVersion(int *out) { ENTER(DRIVER_WIDE); *out = CUDA; return OK; }
int nvmlDeviceGetCount_v2(unsigned *out) { ENTER(DRIVER_WIDE); *out = count; return OK; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, device *out) {
  if (index >= count) return INVALID;
  ENTER(listed[index]);
  *out = &listed[index];
  return OK;
}

#define TEXT(name) \
  int nvmlDeviceGet##name(device d, char *out, unsigned size) { FIND(#name); return copy(out, size, value); }
#define NUMBER(name) \
  int nvmlDeviceGet##name(device d, unsigned *out) { FIND(#name); *out = number(value); return OK; }
#define MODE(name) \
  int nvmlDeviceGet##name(device d, unsigned *now, unsigned *next) { FIND(#name); *now = *next = number(value); return OK; }
#define INDEXED(name, key) \
  int nvmlDeviceGet##name(device d, unsigned n, unsigned *out) { FIND(key " %u", n); *out = number(value); return OK; }
#define THROTTLE(name) \
  int nvmlDeviceGet##name(device d, uint64_t *out) { FIND("throttle"); *out = number(value); return OK; }

TEXT(UUID) TEXT(Name) TEXT(Serial) TEXT(BoardPartNumber) TEXT(VbiosVersion) TEXT(InforomImageVersion)
NUMBER(MinorNumber) NUMBER(ModuleId) NUMBER(PersistenceMode) NUMBER(PcieReplayCounter)
NUMBER(PowerUsage) NUMBER(EnforcedPowerLimit) NUMBER(PowerManagementDefaultLimit)
NUMBER(CurrPcieLinkGeneration) NUMBER(CurrPcieLinkWidth) NUMBER(GpuMaxPcieLinkGeneration) NUMBER(MaxPcieLinkWidth)
NUMBER(MemoryBusWidth) NUMBER(MultiGpuBoard) NUMBER(BoardId) NUMBER(UnrepairableMemoryFlag_v1)
MODE(MigMode) MODE(EccMode)
INDEXED(ClockInfo, "clock") INDEXED(MaxClockInfo, "clock")
INDEXED(NvLinkState, "NvLinkState") INDEXED(NvLinkVersion, "NvLinkVersion")
THROTTLE(CurrentClocksEventReasons) THROTTLE(CurrentClocksThrottleReasons)

int nvmlDeviceGetGspFirmwareVersion(device d, char *out) { FIND("gsp"); return copy(out, 64, value); }
int nvmlDeviceGetTemperature(device d, unsigned sensor, unsigned *out) { FIND("temperature"); *out = number(value); return OK; }
int nvmlDeviceGetUtilizationRates(device d, unsigned *out) { FIND("utilisation"); out[0] = number(value); return OK; }
int nvmlDeviceGetSramEccErrorStatus(device d, struct sram *out) { FIND("sram"); out->exceeded = number(value); return OK; }
int nvmlDeviceValidateInforom(device d) { FIND("inforom valid"); return number(value) ? OK : CORRUPT_INFOROM; }

/* The value follows a version number and its padding. */
int nvmlDeviceGetPdi(device d, unsigned long long *out) { FIND("pdi"); sscanf(value, "%llx", out + 1); return OK; }

/* The structure is a version number and two flags. */
int nvmlDeviceGetRepairStatus(device d, unsigned *out) { FIND("repairs"); sscanf(value, "%u %u", out + 1, out + 2); return OK; }

int nvmlDeviceGetCudaComputeCapability(device d, int *major, int *minor) {
  FIND("capability");
  sscanf(value, "%d.%d", major, minor);
  return OK;
}

int nvmlDeviceGetPciInfo_v3(device d, struct pci *out) {
  FIND("bus");
  out->id = number(fact(*d, "id"));
  return copy(out->bus_id, sizeof out->bus_id, value);
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(device d, unsigned link, struct pci *out) {
  FIND("remote %u", link);
  return copy(out->bus_id, sizeof out->bus_id, value);
}

int nvmlDeviceGetMemoryInfo_v2(device d, struct memory *out) {
  FIND("memory");
  out->total = number(value);
  out->used = number(fact(*d, "used"));
  out->free = out->total - out->used;
  return OK;
}

int nvmlDeviceGetComputeRunningProcesses_v3(device d, unsigned *size, void *out) {
  FIND("processes");
  unsigned room = *size;
  *size = number(value);
  return room < *size ? TOO_SMALL : OK;
}

int nvmlDeviceGetTotalEccErrors(device d, unsigned kind, unsigned span, uint64_t *out) {
  FIND("ecc %u %u", kind, span);
  *out = number(value);
  return OK;
}

int nvmlDeviceGetRemappedRows(device d, unsigned *correctable, unsigned *uncorrectable, unsigned *pending, unsigned *failed) {
  FIND("remaps");
  sscanf(value, "%u %u %u %u", correctable, uncorrectable, pending, failed);
  return OK;
}

int nvmlDeviceGetFieldValues(device d, int size, struct field *fields) {
  ENTER(*d);
  for (struct field *f = fields; f < fields + size; f++) {
    const char *value = fact(*d, "field %u %u", f->id, f->scope);
    f->result = value ? OK : UNSUPPORTED;
    f->type = 3; /* unsigned long long */
    f->value = number(value);
  }
  return OK;
}

int nvmlDeviceGetTotalEnergyConsumption(device d, uint64_t *out) { FIND("energy"); *out = number(value); return OK; }

/* An event set holds one GPU, and how much of its list of Xids is left to raise. */
struct events { device gpu; char *left; };
struct event { device gpu; uint64_t type, data; unsigned instances[2]; };

int nvmlEventSetCreate(struct events **out) { *out = calloc(1, sizeof **out); return OK; }

int nvmlDeviceRegisterEvents(device d, uint64_t types, struct events *set) {
  FIND("xids");
  *set = (struct events){d, types & 8 ? (char *)value : ""};
  return OK;
}

int nvmlEventSetWait_v2(struct events *set, struct event *out, unsigned milliseconds) {
  *out = (struct event){set->gpu, 8, strtoull(set->left, &set->left, 10)};
  if (out->data) return OK;
  usleep(1000 * milliseconds);
  return TIMEOUT;
}

static int fill_fabric(device d, const char *value, struct fabric *out) {
  sscanf(value, "%hhu %u %u", &out->state, &out->status, &out->clique);
  const char *cluster = fact(*d, "cluster");
  for (int i = 0; cluster && i < 16; i++) sscanf(cluster + 2 * i, "%2hhx", &out->cluster[i]);
  return OK;
}

int nvmlDeviceGetGpuFabricInfo(device d, struct fabric *out) { FIND("fabric"); return fill_fabric(d, value, out); }

/* The newer structure is the older one between a version number and the health mask. */
int nvmlDeviceGetGpuFabricInfoV(device d, unsigned *out) {
  FIND("fabric");
  struct fabric *older = (struct fabric *)(out + 1);
  *(unsigned *)(older + 1) = number(fact(*d, "health mask"));
  return fill_fabric(d, value, older);
}
